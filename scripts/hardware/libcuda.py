"""Prints, as JSON, what libcuda enumerates. It is a program of its own, as cuInit reads the mask only once."""

import ctypes
import json
import sys
import uuid

CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76


def main() -> None:
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: object) -> None:
        if code := getattr(cuda, function)(*arguments):
            sys.exit(f"{function} returns {code}")

    devices, count = [], ctypes.c_int()
    init_code = cuda.cuInit(0)
    if init_code == 0:
        call("cuDeviceGetCount", ctypes.byref(count))
    for ordinal in range(count.value):
        device, major, minor, name = ctypes.c_int(), ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(16)
        call("cuDeviceGet", ctypes.byref(device), ordinal)
        # Only the second version gives a MIG instance's own UUID.
        call("cuDeviceGetUuid_v2", name, device)
        call("cuDeviceGetAttribute", ctypes.byref(major), CAPABILITY_MAJOR, device)
        call("cuDeviceGetAttribute", ctypes.byref(minor), CAPABILITY_MINOR, device)
        devices.append([str(uuid.UUID(bytes=name.raw)), f"{major.value}.{minor.value}"])
    print(json.dumps({"init_code": init_code, "devices": devices}))


if __name__ == "__main__":
    main()
