<?xml version="1.0"?>
<!-- Starts the node. novelty.launch.py does the same. -->
<launch>
  <arg name="namespace" default="" description="Namespace of the node."/>
  <arg name="image" default="image" description="Camera topic, raw or compressed."/>
  <arg name="proposals" default="proposals" description="Boxes from another detector."/>
  <arg name="params_file" default="$(find-pkg-share novelty_perception)/config/novelty.yaml"
       description="YAML parameter file."/>
  <arg name="use_sim_time" default="false" description="Whether to follow /clock."/>

  <node pkg="novelty_perception" exec="novelty_node" name="novelty" namespace="$(var namespace)" output="screen">
    <param from="$(var params_file)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="image" to="$(var image)"/>
    <remap from="proposals" to="$(var proposals)"/>
  </node>
</launch>
