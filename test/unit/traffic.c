/* Tests that a process with a fabric's device open is not taken for idle when
 * the device's counters cannot be read.  The devices are plain files. */
#include "host/traffic.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "unit.h"

enum outcome { IS_MEASURED = 10, IS_UNKNOWN, HAS_NO_NAMESPACE };

static bool file_put(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool is_written = file_write_all(fd, text, strlen(text)) == 0;

    file_close(&fd);
    return is_written;
}

/* Give this process an empty /dev and /sys/class. */
static bool devices_hide(void)
{
    char users[32];
    char groups[32];

    snprintf(users, sizeof(users), "0 %u 1", geteuid());
    snprintf(groups, sizeof(groups), "0 %u 1", getegid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
           file_put("/proc/self/setgroups", "deny") &&
           file_put("/proc/self/uid_map", users) &&
           file_put("/proc/self/gid_map", groups) &&
           mount("tmpfs", "/dev", "tmpfs", 0, NULL) == 0 &&
           mount("tmpfs", "/sys/class", "tmpfs", 0, NULL) == 0;
}

static enum outcome child_measure(const char *device)
{
    uint64_t digest = 0;

    if (!devices_hide())
        return HAS_NO_NAMESPACE;
    int fd = open(device, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED)
        abort();
    return traffic_digest(getpid(), &digest) == 0 ? IS_MEASURED : IS_UNKNOWN;
}

static int device_measure(const char *device)
{
    int status = 0;
    pid_t pid = fork();

    if (pid == 0)
        _exit((int)child_measure(device));
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return WEXITSTATUS(status);
}

static void traffic_through_a_fabric_without_counters_is_unknown(void **state)
{
    assert_int_equal(device_measure("/dev/nvidia0"), IS_MEASURED);
    assert_int_equal(device_measure("/dev/cxi0"), IS_UNKNOWN);
    assert_int_equal(device_measure("/dev/hfi1_0"), IS_UNKNOWN);
    assert_int_equal(device_measure("/dev/ipath"), IS_UNKNOWN);
}

/* cmocka's skip() prints "not ok", which a TAP harness counts as a failure. */
int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(traffic_through_a_fabric_without_counters_is_unknown)};

    if (device_measure("/dev/nvidia0") == HAS_NO_NAMESPACE) {
        puts("1..1\nok 1 # SKIP cannot create a user namespace");
        return 0;
    }
    cmocka_set_message_output(CM_OUTPUT_TAP);
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
