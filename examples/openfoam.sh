#!/bin/bash
# The job script of openfoam.sub.  Its argument is a conda environment that has
# OpenFOAM.  That has an mpirun too, but the job's own stays first on PATH.
set -e
export CONDA_PREFIX=$1 PATH=$1/bin:$PATH
# shellcheck source=/dev/null
. "$CONDA_PREFIX/etc/conda/activate.d/openfoam_activate.sh"
sh channel/Allrun
