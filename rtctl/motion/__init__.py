"""From a user's motion file to joint samples."""

from rtctl.motion.load import Motion, load_motion
from rtctl.motion.mapping import JointSpec
from rtctl.motion.read import describe, read_recording
from rtctl.motion.recording import Channel, Recording
from rtctl.motion.steps import Step

__all__ = ["Channel", "JointSpec", "Motion", "Recording", "Step", "describe", "load_motion", "read_recording"]
