# The static transforms, in metres and radians; the keys are static_transform_publisher's options.
# Odometry is the true pose here, so the map needs no localisation.
- {frame-id: map, child-frame-id: odom}
- {frame-id: base_link, child-frame-id: camera_link, x: 0.05, z: 1.1, pitch: 0.26}
- {frame-id: camera_link, child-frame-id: camera_optical, roll: -1.5707963, yaw: -1.5707963}
