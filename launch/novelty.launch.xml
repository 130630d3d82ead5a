<?xml version="1.0"?>
<!-- Starts the node. novelty.launch.py does the same. -->
<launch>
  <arg name="namespace" default="" description="Namespace of the node."/>
  <arg name="image" default="image" description="Camera topic, raw or compressed."/>
  <arg name="depth" default="depth" description="Depth topic, for positions on the map."/>
  <arg name="camera_info" default="camera_info" description="The camera's calibration."/>
  <arg name="depth_info" default="depth_info" description="Calibration of unaligned depth."/>
  <arg name="proposals" default="proposals" description="Boxes from another detector."/>
  <arg name="params_file" default="$(find-pkg-share novelty_perception)/config/novelty.yaml"
       description="YAML parameter file."/>
  <arg name="use_sim_time" default="auto" description="true, false, or as in params_file."/>

  <group>
    <group scoped="false" if="$(not-equals $(var use_sim_time) auto)">
      <set_parameter name="use_sim_time" value="$(var use_sim_time)"/>
    </group>
    <node pkg="novelty_perception" exec="novelty_node" name="novelty" namespace="$(var namespace)" output="screen"
          ros_args="--params-file $(var params_file)">
      <remap from="image" to="$(var image)"/>
      <remap from="depth" to="$(var depth)"/>
      <remap from="camera_info" to="$(var camera_info)"/>
      <remap from="depth_info" to="$(var depth_info)"/>
      <remap from="proposals" to="$(var proposals)"/>
    </node>
  </group>
</launch>
