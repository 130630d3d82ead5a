cmake_minimum_required(VERSION 3.21)
project(novelty_perception)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)
find_package(vision_msgs REQUIRED)

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg/*.msg srv/*.srv action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces}
  DEPENDENCIES builtin_interfaces geometry_msgs sensor_msgs std_msgs vision_msgs)

# rosidl has already called ament_python_install_package() for this name and a
# second call is an error, so lay our modules beside the generated ones.
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${python_dir}/${PROJECT_NAME}
  PATTERN "__pycache__" EXCLUDE PATTERN "*.pyc" EXCLUDE)

# ament_cmake knows nothing of console scripts. `ros2 run` looks in lib/, a shell in bin/.
install(PROGRAMS bin/novelty bin/novelty_node DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS bin/novelty bin/novelty_node DESTINATION bin)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME})
install(DIRECTORY sim/config sim/models sim/worlds DESTINATION share/${PROJECT_NAME}/sim)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
