"""The test harness. `sandbox`, `steps`, `standin` and `mock_model` each describe their part."""
