"""The model APIs that the mock speaks. Each module has `read`, `answer` and `error`."""
