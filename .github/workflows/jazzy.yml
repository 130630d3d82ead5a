name: Jazzy

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  workspace:
    # The steps of docs/install.md, then the tests. Those that need the large photo set are skipped.
    runs-on: ubuntu-24.04
    container: ros:jazzy
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/novelty_perception
      - name: Install dependencies
        run: |
          apt-get update
          apt-get install -y python3-venv
          rosdep update --rosdistro jazzy
          rosdep install --from-paths src --ignore-src --rosdistro jazzy -y
          src/novelty_perception/scripts/install-dependencies -r src/novelty_perception/requirements-test.txt
      - name: Build
        run: |
          source /opt/ros/jazzy/setup.bash
          colcon build
      - name: Test
        run: |
          source install/setup.bash
          novelty doctor
          cd src/novelty_perception
          # With CI set, a missing photo set would be a failure.
          env -u CI python3 -m pytest
