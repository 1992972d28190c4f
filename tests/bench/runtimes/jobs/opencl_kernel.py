"""A kernel of many work groups, on the one OpenCL platform that the driver leaves visible."""

import pyopencl as cl
from loop import work

ITEMS = 1 << 16
SOURCE = """
kernel void iterate(global float *out)
{
    float x = get_global_id(0);

    for (int i = 0; i < 2000; i++)
        x = x * 0.5f + 1;
    out[get_global_id(0)] = x;
}
"""

(platform,) = cl.get_platforms()
context = cl.Context(platform.get_devices(cl.device_type.CPU))
queue = cl.CommandQueue(context)
out = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, 4 * ITEMS)
kernel = cl.Program(context, SOURCE).build().iterate
work(lambda: kernel(queue, (ITEMS,), (64,), out).wait())
