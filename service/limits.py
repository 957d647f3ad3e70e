"""How much one request may ask for. The limits on sizes are those of `tilebook.tuner.keys`."""

MAX_BODY_BYTES = 16 << 20
"""Room for the largest job with every key field spelled out in every shape."""

MAX_BATCH_QUERIES = 10_000

MAX_JOB_PROBLEMS = 50_000
"""A large model has about 3,000."""

MAX_TOKEN_COUNTS = 8192
"""The values of m that a model's job may name: enough for every one up to the largest default."""

MAX_LISTED_JOBS = 200
MAX_TEXT = 200
