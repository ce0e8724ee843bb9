"""The JSON Schema of `results.json`. Run this module to print it."""

import json

from pydantic.json_schema import GenerateJsonSchema

from limereport.results.packing import allow_packed_columns
from limereport.results.results import FORMAT_VERSION, TABLES, Results


def results_schema() -> str:
    head = {
        "$schema": GenerateJsonSchema.schema_dialect,
        "title": f"limereport results, format {FORMAT_VERSION}",
    }
    schema = Results.model_json_schema()
    allow_packed_columns(schema, [table.__name__ for table in TABLES.values()])
    return json.dumps(head | schema | head, indent=2)


if __name__ == "__main__":
    print(results_schema())
