from claimbook.database import schema


def test_the_stored_schema_is_that_of_the_tables():
    advice = "Run `python -m claimbook.database.schema`."
    assert schema.SCHEMA_PATH.read_text(encoding="utf-8") == schema.compile_schema(), advice
