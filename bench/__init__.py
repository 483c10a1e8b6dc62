"""wisprof beside perf, on the same work in the same run. To add a benchmark, add a module to bench/benchmarks."""
