"""The page at `/`, and the views of results, models, jobs and workers that it draws. They change nothing."""
