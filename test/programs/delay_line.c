/* delay_line HOSTS MILLISECONDS
 *
 * Simulates network latency on kernels without netem.  It creates the TUN
 * interfaces slow1 to slowHOSTS and prints "ready".  Until its stdin closes, it
 * delays each IPv4 packet by MILLISECONDS and forwards it to slowN, where N is
 * the last byte of the destination address. */
#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include <linux/if_tun.h>

enum { HOSTS_MAX = 64, QUEUE_SIZE = 4096, PACKET_MAX = 9000, LAST_BYTE = 19 };

struct packet {
    long long due;
    size_t length;
    unsigned char bytes[PACKET_MAX];
};

struct line {
    struct pollfd fds[HOSTS_MAX + 1]; /* stdin, then the hosts */
    int hosts;
    long long delay;
    size_t sent;
    size_t received;
    struct packet queue[QUEUE_SIZE];
};

static long long nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int interface_open(int host)
{
    struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI};
    int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK);

    snprintf(request.ifr_name, IFNAMSIZ, "slow%d", host % 1000);
    if (fd < 0 || ioctl(fd, TUNSETIFF, &request) < 0) {
        perror("delay_line: /dev/net/tun");
        exit(EXIT_FAILURE);
    }
    return fd;
}

static void line_receive(struct line *line, int fd)
{
    while (line->received - line->sent < QUEUE_SIZE) {
        struct packet *packet = &line->queue[line->received % QUEUE_SIZE];
        ssize_t got = read(fd, packet->bytes, PACKET_MAX);

        if (got <= LAST_BYTE)
            return;
        packet->length = (size_t)got;
        packet->due = nanoseconds() + line->delay;
        line->received++;
    }
}

/* Sends the packets that are due.  Returns the nanoseconds until the next. */
static long long line_send(struct line *line)
{
    for (; line->sent < line->received; line->sent++) {
        const struct packet *packet = &line->queue[line->sent % QUEUE_SIZE];
        long long left = packet->due - nanoseconds();
        int host = packet->bytes[LAST_BYTE];

        if (left > 0)
            return left;
        if (packet->bytes[0] >> 4 == 4 && host >= 1 && host <= line->hosts &&
            write(line->fds[host].fd, packet->bytes, packet->length) < 0)
            perror("delay_line: dropped a packet");
    }
    return 999999999;
}

int main(int argc, char **argv)
{
    static struct line line;

    line.hosts = argc == 3 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (line.hosts < 1 || line.hosts > HOSTS_MAX)
        return EXIT_FAILURE;
    line.delay = strtol(argv[2], NULL, 10) * 1000000;
    for (int i = 0; i <= line.hosts; i++)
        line.fds[i] =
            (struct pollfd){i ? interface_open(i) : STDIN_FILENO, POLLIN, 0};
    puts("ready");
    fflush(stdout);
    while (!line.fds[0].revents) {
        ppoll(line.fds, (nfds_t)line.hosts + 1,
              &(struct timespec){.tv_nsec = line_send(&line)}, NULL);
        for (int i = 1; i <= line.hosts; i++) {
            if (line.fds[i].revents)
                line_receive(&line, line.fds[i].fd);
        }
    }
    return 0;
}
