/* Tests of the slots that a command line's ranks get in an empty allocation. */
#include "../programs/step_site.h"
#include "unit.h"

struct row {
    const char *command;
    const char *expected; /* as for site_check() */
};

/* Check each row alone, and destroy SITE. */
static void rows_check(struct site *site, const struct row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct site_step *step =
            site_check(site, rows[i].command, rows[i].expected);

        if (step)
            site_step_end(step);
    }
    site_destroy(site);
}

/* These have the shapes of the lines in public job scripts. */
static const struct row common_rows[] = {
    {"mpirun -np 4 ./app", "0000"},
    {"srun ./app", "000011112222"},
    {"mpirun --use-hwthread-cpus ./app", "000011112222"},
    {"mpirun -machinefile hosts -np 4 ./app", "0000"},
    {"mpirun -np 2 ./app mdrun -ntomp 2 -v -s -deffnm md", "00"},
    {"mpirun -c 2 ./app mdrun", "00"},
    {"mpirun -x OMP_NUM_THREADS -np 3 --map-by node:PE=4 ./app", "012"},
    {"mpirun -n 3 ./app -npool 1 -input scf.in", "000"},
    {"srun -n 2 ./app -npool 2 -pd .true.", "01"},
    {"mpirun -n 2 --mca btl vader,self,tcp ./app", "00"},
    {"srun -n 3 -c 4 --cpu_bind=cores ./app", "012"},
    {"srun --cpu-bind=cores ./app", "000011112222"},
    {"mpirun --mca pml ob1 --mca btl vader,self,tcp --mca mtl ^ofi,psm2 "
     "--bind-to none -np 3 ./app",
     "000"},
    {"mpirun -n 2 ./app -k on g 4 -sf kk -pk kokkos newton on -in in.x", "00"},
    {"srun -n 2 --mpi=pmi2 ./app.mpich", "01"},
    {"srun -n 2 --mpi=pmix ./app", "01"},
    {"mpirun --oversubscribe -np 4 -bind-to none -map-by slot -x "
     "LD_LIBRARY_PATH -x PATH -mca pml ob1 -mca btl ^openib ./app",
     "0000"},
    {"mpirun -np 2 -bind-to none -map-by slot -x NCCL_DEBUG=INFO -x "
     "LD_LIBRARY_PATH -x PATH -mca pml ob1 -mca btl ^openib --mca "
     "btl_tcp_if_include eth0 ./app",
     "00"},
    {"mpirun -np 4 -H localhost:4 -bind-to none -map-by slot -x "
     "NCCL_DEBUG=INFO -mca pml ob1 -mca btl ^openib ./app",
     "0000"},
    {"mpirun -np 4 -H n1:2,n2:2 ./app -b 8 -e 128M -f 2 -g 1", "0011"},
    {"srun -N 3 --mpi=pmix ./app -b 8", "000011112222"},
    {"mpirun -np 2 --bind-to numa -env NCCL_DEBUG=VERSION ./app.mpich -b 8",
     "00"},
    {"mpirun --mca pml ob1 --mca btl self,vader,tcp --mca "
     "btl_tcp_if_exclude lo,docker0,virbr0 -np 3 ./app",
     "000"},
    {"mpirun -np 2 -genv I_MPI_PIN_DOMAIN=auto -genv I_MPI_PIN_ORDER=bunch "
     "-genv OMP_NUM_THREADS=2 ./app.mpich",
     "00"},
    {"mpirun -n 4 -ppn 2 -genv OMP_NUM_THREADS=2 -genv "
     "I_MPI_PIN_DOMAIN=omp ./app.mpich",
     "0011"},
    {"mpiexec.hydra -l -np 2 -ppn 1 -genv I_MPI_PIN_DOMAIN=[0x1,0x2] -genv "
     "OMP_NUM_THREADS=1 ./app.mpich",
     "01"},
    {"mpirun -r rsh -machinefile hosts -n 2 ./app.mpich", "00"},
    {"mpiexec -n 1 -usize 4 ./app.mpich", "0"},
    {"mpirun -np 2 --map-by ppr:1:socket:PE=2 --bind-to core -x "
     "OMP_NUM_THREADS=2 ./app",
     "01"},
    {"mpiexec --report-bindings -np 4 --map-by node:pe=2 ./app", "0120"},
    {"mpirun -n 2 --bind-to core:overload-allowed --rank-by slot --map-by "
     "slot:pe=2 ./app",
     "00"},
    {"mpirun -np 2 --map-by CORE --bind-to CORE --display-map ./app", "00"},
    {"mpirun --mca btl vader,self -n 4 ./app", "0000"},
    {"mpirun -npernode 1 ./app test.ini", "012"},
    {"mpirun -n 1 ./app cpu.py : -n 1 ./app gpu.py", "00"},
    {"srun --hint=nomultithread --distribution=block:block ./app",
     "000011112222"},
    {"srun --exclusive -N1 -n1 ./app 1", "0"},
    {"mpirun -n 2 --stdin 1 ./app", "00"},
};

static void common_lines_start_the_ranks_meant(void **state)
{
    rows_check(site_create("1x1x4x1", "n1 n2 n3"), common_rows,
               COUNT_OF(common_rows));
}

static void mpirun_chooses_slots(void **state)
{
    static const struct row rows[] = {
        {"mpirun -np 6 a", "000011"},
        {"mpiexec -n4 a", "0000"},
        {"mpirun -np 0 a", "000011112222"},
        {"mpirun -N 2 a", "001122"},
        {"mpirun -np 3 --npernode=2 a", "001"},
        {"mpirun -np 5 --map-by node a", "01201"},
        {"mpirun -np 5 --map-by node --rank-by slot a", "00112"},
        {"mpirun -np 6 --rank-by node a", "010100"},
        {"mpirun --map-by ppr:2:node --rank-by node a", "012012"},
        {"mpirun --map-by slot:PE=2 a", "001122"},
        {"mpirun -np 3 --map-by socket:span a", "012"},
        {"mpirun -nolocal -np 2 a", "11"},
        {"mpirun -np 14 --map-by :OVERSUBSCRIBE a", "00000111112222"},
        {"mpirun -np 13 --mca rmaps_base_oversubscribe 1 a", "0000011112222"},
        {"mpirun -H n3,localhost a", "20"},
        {"mpirun -H n2,n1,n2 a", "110"},
        {"mpirun -H N2.example.org:* a", "1111"},
        {"mpirun -H !^n1,n2 a", "2222"},
        {"mpirun -np 3 -H localhost a", "000"},
        {"mpirun -np 4 -H n1:3,n2:3 --map-by node a", "0101"},
        {"mpirun -H n1:4,n2:4 -npernode 1 a", "01"},
        {"mpirun -H n1:6 --oversubscribe a", "000000"},
        {"mpirun --hostfile ./plain a", "11112222"},
        {"mpirun --hostfile slots a", "220"},
        {"mpirun --hostfile mixed a", "0011"},
        {"mpirun --hostfile mixed --map-by seq a", "0101"},
        {"mpirun --hostfile hosts --map-by slot:pe=2 a", "001122"},
        {"mpirun -np 3 a : -H n1 -np 4 b", "1110000"},
        {"mpirun -np 2 a : b", "000011112222"},
        {"mpirun --app programs", "200"},
    };

    rows_check(site_create("1x1x4x1", "n1 n2 n3"), rows, COUNT_OF(rows));
}

static void hydra_chooses_slots(void **state)
{
    static const struct row rows[] = {
        {"mpiexec.hydra -n 8 -ppn 2 a", "00112200"},
        {"mpiexec.hydra -n 4 -hosts n2,n3 a", "1212"},
        {"mpiexec.hydra -n 4 -hosts n2,n3 -ppn 2 a", "1122"},
        {"mpiexec.hydra -f hydra -n 5 a", "11011"},
        {"mpiexec.hydra -f mixed a", "0101"},
        {"mpiexec.hydra -hosts n3 -n 1 a : -n 1 b : -host n2 -n 1 c", "221"},
        {"mpiexec.hydra -configfile programs", "200"},
        {"mpirun -perhost 1 a", "012"},
    };

    rows_check(site_create("1x1x4x1", "n1 n2 n3"), rows, COUNT_OF(rows));
}

static void srun_chooses_slots(void **state)
{
    static const struct row rows[] = {
        {"srun -n5 a", "00112"},
        {"srun -lN2 -n4 a", "0011"},
        {"srun -N1 a", "0000"},
        {"srun -N 1-2 -n 3 a", "001"},
        {"srun -N3 -n2 a", "01"},
        {"srun -c2 a", "001122"},
        {"srun --ntasks-per-no=2 --nodes 2 a", "0011"},
        {"srun -n 4 --ntasks-per-node=2 a", "0011"},
        {"srun -N3 -n6 --ntasks-per-node=4 a", "001122"},
        {"srun -n 5 -m cyclic a", "01201"},
        {"srun -n 9 -m plane=2 a", "001122012"},
        {"srun -n 5 -m block,Pack a", "00001"},
        {"srun -n 2 -w n[2-3] a", "12"},
        {"srun -N1 -n1 -w n[3,1] a", "2"},
        {"srun -w ./plain a", "11112222"},
        {"srun -w n3,n1,n3 -m arbitrary a", "202"},
        {"srun -n 2 -x n1,n9 a", "12"},
        {"srun -r 2 -n 1 a", "2"},
        {"srun -O -N1 -n5 a", "00000"},
        {"srun -n 1 a : -n 2 b", "012"},
        {"pmix_condor_launch -n 4 a", "0012"},
        {"pmix_condor_launch -n 3 --per-slot 2 a", "001"},
        {"pmix_condor_launch --local a", "0000"},
    };

    rows_check(site_create("1x1x4x1", "n1 n2 n3"), rows, COUNT_OF(rows));
}

static void impossible_steps_are_refused(void **state)
{
    static const struct row rows[] = {
        {"mpirun -np 13 a",
         "needs 13 ranks of 1 CPU, but the job has room for 12"},
        {"mpirun -np 5 -H n1 a", "the hosts named have room for 4"},
        {"mpirun -H n1:6,n2:2 a", "more ranks of 1 CPU in a slot"},
        {"mpirun -npernode 5 a", "room for 12"},
        {"mpirun -np 7 -npernode 2 a", "its ranks per node"},
        {"mpirun -H n4 a", "no slot on the host 'n4'"},
        {"srun -c 5 a", "1 rank of 5 CPUs"},
        {"srun -N 4 a", "needs 4 nodes"},
        {"srun -N 4 -c 4 a", "needs 4 nodes"},
        {"srun -N 1 -n 5 a", "room for 4 in 1 slot"},
        {"srun -x n[1-3] a", "excludes every slot"},
        {"srun --gpus-per-task=1 a", "has 0 GPUs"},
        {"pmix_condor_launch --per-gpu 1 a", "has 0 GPUs"},
    };

    rows_check(site_create("1x1x4x1", "n1 n2 n3"), rows, COUNT_OF(rows));
}

static void bad_lines_are_refused_by_name(void **state)
{
    static const struct row rows[] = {
        {"mpirun", "no program"},
        {"mpirun a :", "on each side"},
        {"mpirun -np", "-np needs a value"},
        {"mpirun -np x a", "-np needs a number"},
        {"mpirun --mca btl", "a name and a value"},
        {"mpirun --oversubscribe=1 a", "takes no value"},
        {"mpirun --frob a", "unknown option '--frob'"},
        {"mpirun --rankfile f a", "--rankfile is not supported"},
        {"mpirun --map-by rankfile:file=f a",
         "--map-by rankfile:file=f is not"},
        {"mpirun --map-by ppr:2:l3cache a", "for each l3cache"},
        {"mpirun --bind-to moon a", "--bind-to needs"},
        {"mpirun --stdin all a", "--stdin all is not"},
        {"mpirun -n 2 --stdin 2 a", "no rank 2"},
        {"mpirun --hostfile missing a", "cannot read 'missing'"},
        {"mpirun --hostfile empty a", "names no host"},
        {"mpirun -H n1:x a", "HOST or HOST:COUNT"},
        {"mpirun -N 1 a : -N 2 b", "cannot differ"},
        {"mpirun --app programs a", "cannot be combined"},
        {"mpiexec.hydra -x A a", "unknown option '-x'"},
        {"mpiexec.hydra -envnone a : b", "one of several"},
        {"srun --nt=2 a", "--nt is ambiguous"},
        {"srun --n 2 a", "--n is ambiguous"},
        {"srun -np 2 a", "-n needs a number"},
        {"srun -w n[3-1] a", "ranges such as"},
        {"srun -w n[1-999999999] a", "ranges such as"},
        {"srun -w n[1 a", "ranges such as"},
        {"srun -o out.%t a", "-o out.%t is not"},
        {"srun --multi-prog f", "--multi-prog is not"},
        {"srun -t 1:2:3:4 a", "-t needs"},
        {"pmix_condor_launch --fabric tcp a", "--fabric is for the whole job"},
        {"pmix_condor_launch --slots 2 a", "--slots is for the whole job"},
    };

    rows_check(site_create("1x1x4x1", "n1 n2 n3"), rows, COUNT_OF(rows));
}

static void a_host_may_have_several_slots(void **state)
{
    static const struct row rows[] = {
        {"srun -n 3 a", "021"},
        {"pmix_condor_launch -n 3 --rank-by slot a", "012"},
        {"mpirun -H n1:6 a", "000022"},
        {"srun -N2 -n2 -w n1,n2 a", "01"},
        {"mpirun --map-by ppr:1:socket a", "0211"},
    };

    rows_check(site_create("2x1x4x1", "n1 n2 n1"), rows, COUNT_OF(rows));
}

static void gpus_limit_the_ranks(void **state)
{
    static const struct row rows[] = {
        {"srun --gpus-per-task=1 a", "0011"},
        {"srun --gpus-per-task=a100:2 a", "01"},
        {"srun --ntasks-per-gpu=2 a", "00001111"},
        {"srun -G 1 -n 3 a", "000"},
        {"srun -G 3 a", "001"},
        {"srun -G 3 -n 5 a", "00011"},
        {"srun --gres=gpu:2 -N1 -n1 a", "0"},
        {"srun --gres=gpu:3 a", "cannot get the GPUs"},
        {"srun --gpus-per-task=1 --cpus-per-gpu=3 a", "01"},
        {"mpiexec.hydra -gpus-per-proc 1 -n 3 a", "001"},
        {"pmix_condor_launch --per-gpu 1 a", "0011"},
    };

    rows_check(site_create("1x1x4x1 cuda@0.0 cuda@0.0", "n1 n2"), rows,
               COUNT_OF(rows));
}

UNIT_MAIN(TEST(common_lines_start_the_ranks_meant), TEST(mpirun_chooses_slots),
          TEST(hydra_chooses_slots), TEST(srun_chooses_slots),
          TEST(impossible_steps_are_refused),
          TEST(bad_lines_are_refused_by_name),
          TEST(a_host_may_have_several_slots), TEST(gpus_limit_the_ranks))
