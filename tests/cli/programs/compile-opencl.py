"""Has PoCL compile one new kernel after another. Prints "ready" after the first."""
import ctypes
import itertools
import sys
from ctypes import byref, c_char_p, c_int, c_uint64, c_void_p

CL_DEVICE_TYPE_CPU = c_uint64(2)


def source(number: int) -> bytes:
    steps = "".join(f"x = sin(x) + cos(x * {number + i}.5f);" for i in range(300))
    return f"kernel void k(global float *v) {{ float x = v[0]; {steps} v[0] = x; }}".encode()


def main() -> None:
    cl = ctypes.CDLL("libOpenCL.so.1")
    cl.clCreateContext.restype = cl.clCreateProgramWithSource.restype = c_void_p
    platform, device, status = c_void_p(), c_void_p(), c_int()
    if cl.clGetPlatformIDs(1, byref(platform), None) or cl.clGetDeviceIDs(
            platform, CL_DEVICE_TYPE_CPU, 1, byref(device), None):
        sys.exit("no OpenCL device")
    context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, byref(status)))
    for number in itertools.count():
        text = c_char_p(source(number))
        program = c_void_p(
            cl.clCreateProgramWithSource(context, 1, byref(text), None, byref(status)))
        if cl.clBuildProgram(program, 1, byref(device), None, None, None):
            sys.exit("the kernel does not compile")
        cl.clReleaseProgram(program)
        if number == 0:
            print("ready", flush=True)


if __name__ == "__main__":
    main()
