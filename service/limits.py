"""How much a request may ask for, and the service may hold. The limits on sizes are in `tilebook.tuner.books.keys`."""

from tilebook.tuner.jobs.request import MAX_JOB_PROBLEMS as MAX_JOB_PROBLEMS

MAX_BODY_BYTES = 16 << 20
"""Room for the largest job with every key field spelled out in every shape."""

MAX_BODY_CONTAINERS = 600_000
"""Objects and lists. Neither limit holds for a book, which has its own."""

MAX_BATCH_QUERIES = 10_000

MAX_QUEUED_PROBLEMS = 200_000
"""Over all open jobs: a few hours of one GPU."""

MAX_TOKEN_COUNTS = 8192
"""The values of m that a model's job may name: enough for every one up to the largest default."""

MAX_MISSES = 10_000
"""In one report, in a web process's memory, and in the database, which holds as many again of autotuned kernels.
Also the problems of one deployment, and those of all deployments that are queued for one GPU type.
"""

MAX_DEPLOYMENTS = 200
"""That are yet to be tuned on one GPU type, and that are kept once they are."""
MAX_DEPLOYMENT_LAYERS = 500
"""That differ in more than their number. A large model has about 50."""

MAX_MISS_COUNT = 10**9
"""What one report can add to a count, so that the sum stays within 64 bits."""

MAX_UPLOADED_RESULTS = 100

MAX_KERNEL_KEYS = 5000
"""Of one autotuned kernel on one GPU type. With a sequence's length in its key, it would grow the book without end."""

MAX_REVISIONS = 100
MAX_LISTED = 200
MAX_TEXT = 200
