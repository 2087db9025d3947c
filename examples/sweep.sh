#!/bin/bash
# The job script of sweep.sub.  It asks for all steps at once, and each starts
# when two CPUs are free.
set -e
mkdir results
seq 10 10 120 | xargs -P 0 -I {} mpirun -n 2 ./sweep {} results/{}
sort -n results/* | tee summary
