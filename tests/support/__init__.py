"""The test harness. `box`, `steps`, `standin` and `mock_model` each describe their part."""
