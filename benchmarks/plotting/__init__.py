"""Scripts that draw the manual's pictures from the benchmarks' output. They need matplotlib, and no GPU."""
