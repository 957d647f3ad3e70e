"""A book's bytes on a disk or a wire: read up to a limit, plain or gzipped, and written whole or not at all.

It knows nothing of what they mean, which is `bookfile`'s job.
"""
