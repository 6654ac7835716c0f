"""ROS 1 and ROS 2 bags. See docs/ros.md.

rosbags decodes the messages. Its readers are not used, as they hold an index of every message,
refuse a bag that a crash left without one, and unpack a chunk to whatever size it comes to.
"""
