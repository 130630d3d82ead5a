<?xml version="1.0"?>
<!-- Starts the node. It takes the arguments of novelty.launch.py. -->
<launch>
  <include file="$(find-pkg-share novelty_perception)/launch/novelty.launch.py"/>
</launch>
