"""The model APIs that the mock speaks. Each has `read`, `answer`, `error` and, for a subscription,
`used_up` and `plan_headers`.
"""
