"""HTML to PDF, with WeasyPrint."""

from limereport.settings import Document


def render_pdf(html: str, document: Document) -> bytes:
    import weasyprint

    # By default WeasyPrint would fetch URLs and embed local files.
    fetcher = weasyprint.URLFetcher(allowed_protocols={"data"})
    page = weasyprint.HTML(string=html, url_fetcher=fetcher)
    return bytes(page.write_pdf(pdf_variant=document.pdf_standard))
