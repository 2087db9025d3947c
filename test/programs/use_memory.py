"""use_memory.py private|shared|fork MIB [FILE]: use so much memory.

The program prints "ready", and then waits until FILE exists, if it is given.
Shared memory is one file that every rank maps.  With "fork", three idle
children share the pages.
"""
import mmap
import os
import sys
import time

kind, size = sys.argv[1], int(sys.argv[2]) << 20
if kind == "shared":
    fd = os.open(os.environ["SHARED_FILE"], os.O_RDWR | os.O_CREAT)
    os.ftruncate(fd, size)
    memory = mmap.mmap(fd, size)
    for offset in range(0, size, mmap.PAGESIZE):
        memory[offset] = 1
else:
    memory = b"x" * size
print("ready", flush=True)
if kind == "fork":
    os.fork()
    os.fork()
while sys.argv[3:] and not os.path.exists(sys.argv[3]):
    time.sleep(0.05)
