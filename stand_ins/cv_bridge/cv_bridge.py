"""The one call of cv_bridge that this project makes, for a machine that has no cv_bridge."""

from array import array

import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import Image


class CvBridge:
    def cv2_to_imgmsg(self, cvim: NDArray[np.uint8], encoding: str) -> Image:
        height, width, channels = cvim.shape
        if (encoding, channels, cvim.dtype) != ('bgr8', 3, np.uint8):
            raise TypeError('The cv_bridge stand-in converts only bgr8 images.')
        return Image(height=height, width=width, encoding=encoding, step=3 * width, data=array('B', cvim.tobytes()))
