# shellcheck shell=bash
# The faults of test/programs/mpi_faults.c, and the results that they must give.

# Each entry is the job's exit status, followed by the program's arguments.  In
# Open MPI and in MPICH, MPI_ERR_RANK is 6.
# shellcheck disable=SC2034 # used by the test scripts
RANK_FAULTS=(
    '139 at=before fault=segv'
    '3 at=before fault=exit code=3'
    '1 at=before fault=exit code=0'
    '137 at=init fault=kill step='{0,1,2}
    '1 at=init fault=exit code=0 step='{0,1,2}
    '1 at=init fault=exit code=1 step=2'
    '134 at=init fault=assert step=2'
    '139 fault=segv'{,' answer=0',' answer=5',' others=finalize'}
    '134 fault=assert'{,' answer=5'}
    '137 fault=kill others=recv'
    '3 fault=exit code=3 others=barrier'
    '1 fault=exit code=1'{,' answer=5'}
    '1 fault=exit code=0'{,' answer=0',' others=finalize'}
    '7 fault=abort code=7'{,' answer=5'}
    '6 fault=badrank'{,' answer=5'}
    '139 at=finalized fault=segv others=finalize'
    '3 at=finalized fault=exit code=3 others=finalize'
)

# names_culprit RANK FILE: succeeds if RANK is the subject of the launcher's
# first message in FILE, and of the message that ends the job, if there is one.
names_culprit() {
    awk -v subject="pmix_condor_launch: rank $1 [(]" '
        /pmix_condor_launch: / && (!count++ || /ending the job/) && $0 !~ subject { wrong = 1 }
        END { exit wrong || !count }' "$2"
}
