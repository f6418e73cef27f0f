/* The yardstick: both ends of a round trip that do nothing but call libzmq.
 *
 *   echo loop|driver ENDPOINT SAMPLE_BYTES COMMAND_BYTES TICKS PERIOD_NS
 *
 * The driver prints each round trip in seconds. libzmq is declared here because pyzmq ships it without headers.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

void *zmq_ctx_new(void);
int zmq_ctx_term(void *context);
void *zmq_socket(void *context, int kind);
int zmq_close(void *socket);
int zmq_bind(void *socket, const char *endpoint);
int zmq_connect(void *socket, const char *endpoint);
int zmq_send(void *socket, const void *data, size_t size, int flags);
int zmq_recv(void *socket, void *data, size_t size, int flags);

enum { ZMQ_PAIR = 0, NANO = 1000000000, SPIN_NS = 150000 };

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (long long)time.tv_sec * NANO + time.tv_nsec;
}

static void wait_for_tick(long long period) {
    long long deadline = (now() / period + 1) * period, wake = deadline - SPIN_NS;
    struct timespec time = {wake / NANO, wake % NANO};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
    while (now() < deadline) {}
}

int main(int count, char **words) {
    if (count != 7) return 2;
    int is_driver = !strcmp(words[1], "driver");
    long sample = atol(words[3]), command = atol(words[4]), ticks = atol(words[5]), period = atol(words[6]);
    char *frame = calloc(sample + command, 1);
    long long *trips = calloc(ticks, sizeof *trips);
    mlockall(MCL_CURRENT);
    void *context = zmq_ctx_new(), *socket = zmq_socket(context, ZMQ_PAIR);
    if ((is_driver ? zmq_bind : zmq_connect)(socket, words[2])) return 1;
    for (long tick = 0; tick < ticks; tick++) {
        if (is_driver) {
            wait_for_tick(period);
            long long sent = now();
            if (zmq_send(socket, frame, sample, 0) != sample || zmq_recv(socket, frame, command, 0) != command) return 1;
            trips[tick] = now() - sent;
        } else if (zmq_recv(socket, frame, sample, 0) != sample || zmq_send(socket, frame, command, 0) != command) {
            return 1;
        }
    }
    for (long tick = 0; is_driver && tick < ticks; tick++) printf("%.9f\n", (double)trips[tick] / NANO);
    zmq_close(socket);
    return zmq_ctx_term(context);
}
