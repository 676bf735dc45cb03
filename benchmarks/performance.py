"""Regenerate docs/performance.md. Run it alone, since it measures time."""

import calls
import out_of_core
import peers

if __name__ == "__main__":
    for benchmark in (peers, calls, out_of_core):
        benchmark.main()
