"""A robot in a furnished Gazebo room, for `scripts/sim`, the tests and the benchmarks."""
