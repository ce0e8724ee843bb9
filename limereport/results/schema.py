"""The JSON Schema of `results.json`. Run this module to print it."""

import json

from pydantic.json_schema import GenerateJsonSchema

from limereport.results.results import FORMAT_VERSION, Results


def results_schema() -> str:
    head = {
        "$schema": GenerateJsonSchema.schema_dialect,
        "title": f"limereport results, format {FORMAT_VERSION}",
    }
    return json.dumps(head | Results.model_json_schema() | head, indent=2)


if __name__ == "__main__":
    print(results_schema())
