#!/bin/bash
# mpicc -o hello hello.c && sbatch slurm.sh
#SBATCH --nodes=3
#SBATCH --ntasks=7
#SBATCH --cpus-per-task=2
#SBATCH --output=out
pmix_condor_launch ./hello
