"""ROS 2's messages and topics as DDS carries them, so that no ROS need be installed."""

import os
from dataclasses import dataclass
from typing import Any

from cyclonedds.core import DDSException, InstanceState, Policy, Qos, ReadCondition, SampleState, ViewState, WaitSet
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import IdlStruct
from cyclonedds.idl.types import float64, int32, int64, sequence, uint8, uint32
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from cyclonedds.util import duration

from rtctl_safety.errors import InputError

FAST_DDS = b"\x01\x0f"  # its vendor id, with which its endpoints' ids begin
# Cyclone discards a Fast DDS endpoint whose description of its type it cannot read.
CONFIGURATION = "<Compatibility><IgnoreTypeInformation>1.15</IgnoreTypeInformation></Compatibility>"
STRING, STRING_ARRAY = 4, 9  # types of a parameter
DEPTH = 32  # a gripper may publish on the same topic, and must not crowd out the arm
_OTHERS = Policy.IgnoreLocal.Participant
_RELIABLE = Policy.Reliability.Reliable(0)


@dataclass
class JointState(IdlStruct, typename="sensor_msgs::msg::dds_::JointState_"):  # type: ignore[misc, call-arg]
    sec: int32  # these three are the header, since nesting adds nothing on the wire
    nanosec: uint32
    frame_id: str
    name: sequence[str]
    position: sequence[float64]
    velocity: sequence[float64]
    effort: sequence[float64]


@dataclass
class Dimension(IdlStruct, typename="std_msgs::msg::dds_::MultiArrayDimension_"):  # type: ignore[misc, call-arg]
    label: str
    size: uint32
    stride: uint32


@dataclass
class Float64MultiArray(IdlStruct, typename="std_msgs::msg::dds_::Float64MultiArray_"):  # type: ignore[misc, call-arg]
    dim: sequence[Dimension]
    data_offset: uint32
    data: sequence[float64]


@dataclass
class ParameterValue(IdlStruct, typename="rcl_interfaces::msg::dds_::ParameterValue_"):  # type: ignore[misc, call-arg]
    type: uint8
    bool_value: bool
    integer_value: int64
    double_value: float64
    string_value: str
    byte_array_value: sequence[uint8]
    bool_array_value: sequence[bool]
    integer_array_value: sequence[int64]
    double_array_value: sequence[float64]
    string_array_value: sequence[str]


@dataclass
class Request(IdlStruct, typename="rcl_interfaces::srv::dds_::GetParameters_Request_"):  # type: ignore[misc, call-arg]
    names: sequence[str]


@dataclass
class Reply(IdlStruct, typename="rcl_interfaces::srv::dds_::GetParameters_Response_"):  # type: ignore[misc, call-arg]
    values: sequence[ParameterValue]


class Node:
    def __init__(self, domain_id: int) -> None:
        configuration = ",".join(filter(None, [CONFIGURATION, os.environ.get("CYCLONEDDS_URI")]))
        try:
            self._domain, self._participant = Domain(domain_id, configuration), DomainParticipant(domain_id)
        except DDSException:  # which says nothing; the library has printed the cause
            raise InputError(f"DDS cannot join domain {domain_id}; check the network, and CYCLONEDDS_URI") from None

    def writer(self, topic: str, kind: type) -> Any:
        """Reliable, since a reader may demand that, but it keeps only its last message and never waits."""
        qos = Qos(_RELIABLE, Policy.History.KeepLast(1), _OTHERS)
        return DataWriter(self._participant, Topic(self._participant, topic, kind), qos)

    def reader(self, topic: str, kind: type) -> "Reader":
        return Reader(self._participant, Topic(self._participant, topic, kind))


class Reader:
    """Best effort, because a message that had to be sent again would be old."""

    def __init__(self, participant: Any, topic: Any) -> None:
        qos = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(DEPTH), _OTHERS)
        self._reader, self._waiting = DataReader(participant, topic, qos), WaitSet(participant)
        self._unread = ReadCondition(self._reader, SampleState.Any | ViewState.Any | InstanceState.Any)
        self._waiting.attach(self._unread)

    def take(self, patience: float = 0.0) -> list[Any]:
        if patience:
            self._waiting.wait(duration(seconds=patience))
        return [message for message in self._reader.take(DEPTH) if message.sample_info.valid_data]
