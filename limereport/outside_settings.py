"""What a file of LIME runs cannot say about itself."""

from limereport.settings import Options, option


class Outside(Options):
    """Facts about the model whose runs were made elsewhere."""

    output_spread: float | None = option(
        None, "Standard deviation of the model's outputs, which the gap is judged against.", gt=0
    )
    binary: bool = option(False, "The output is a probability whose decision turns at 0.5.")
    words: bool = option(False, "A feature without a rule is a word, not a slope.")
