"""Speed and memory, beside the peers. Start it with bench/run."""
