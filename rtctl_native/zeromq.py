"""libzmq's send and receive, for compiled code. They must be those of pyzmq's own copy of libzmq."""

from zmq.backend.cython import _zmq

from rtctl_native.foreign import ADDRESS, INT, SIZE, external

zmq_send = external(_zmq.__file__, "zmq_send", INT, ADDRESS, ADDRESS, SIZE, INT)
zmq_recv = external(_zmq.__file__, "zmq_recv", INT, ADDRESS, ADDRESS, SIZE, INT)
