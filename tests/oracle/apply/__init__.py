"""The differential test of the executor: `python -m apply.compare`, in tests/oracle."""
