/* Stands in for libhackrf under the real SoapyHackRF module. See air.h.
 *
 * As the real one, it starts unprogrammed, rounds gains down without saying so, narrows its filter
 * whenever the rate is set, and keeps four transfers under way. As the firmware, it switches the
 * bias tee off when a stream stops; "streamed_with_bias_tee" logs how it stood until then.
 */
#include "air.h"

enum { SAMPLES = 131072, TRANSFERS = 4, INVALID = -2, STOPPED = -1003 };
static const uint32_t FILTERS_KHZ[] = {1750, 2500,  3500,  5000,  5500,  6000,  7000,  8000,
                                       9000, 10000, 12000, 14000, 15000, 20000, 24000, 28000};

static struct {
    void *device;
    int8_t *bytes;
    int size, valid;
    void *context, *transmit_context;
} transfer;
static struct {
    char **serials;
    void *boards, *indices;
    int count;
} list;
static int (*callback)(void *);
static pthread_t thread;
static int bias_tee;

static void deliver(const float *values, long count) {
    static int8_t bytes[2 * SAMPLES];
    for (long i = 0; i < count; i++) bytes[i] = (int)(values[i] + 128.5f) - 128;
    transfer.bytes = bytes, transfer.size = transfer.valid = count;
    callback(&transfer);
}
static void *pump(void *unused) { return stream(SAMPLES, TRANSFERS, deliver), NULL; }

int hackrf_start_rx(void *radio, int (*to)(void *), void *user) {
    callback = to, transfer.context = user, streaming = 1;
    return called("start", 1), pthread_create(&thread, NULL, pump, NULL);
}
int hackrf_stop_rx(void *radio) {
    if (!atomic_exchange(&streaming, 0)) return 0;
    called("streamed_with_bias_tee", bias_tee), bias_tee = 0;
    return pthread_join(thread, NULL);
}
int hackrf_is_streaming(void *radio) { return streaming ? 1 : STOPPED; }
int hackrf_start_tx(void *radio) { return called("start_tx", 1); }

void *hackrf_device_list(void) { return list.count = !getenv("STAND_IN_ABSENT"), &list; }
int hackrf_device_list_open(void *all, int index, void **radio) { return *radio = &list, 0; }
int hackrf_open_by_serial(const char *serial, void **radio) {
    rate_hz = 10e6, filter_hz = 1.75e6;
    tune(0);
    return *radio = &list, 0;
}
int hackrf_board_id_read(void *radio, uint8_t *id) { return *id = 2, 0; }
const char *hackrf_board_id_name(int id) { return "Stand-in HackRF"; }
const char *hackrf_error_name(int code) { return "refused"; }
int hackrf_version_string_read(void *radio, char *text, uint8_t size) { return *text = 0; }
int hackrf_board_partid_serialno_read(void *radio, uint32_t words[6]) {
    return memset(words, 0, 6 * sizeof *words), words[5] = 1, 0;
}
int hackrf_si5351c_read(void *radio, uint16_t address, uint16_t *value) { return *value = 0; }

uint32_t hackrf_compute_baseband_filter_bw(uint32_t most_hz) {
    int index = sizeof FILTERS_KHZ / sizeof *FILTERS_KHZ - 1;
    while (index && 1000 * FILTERS_KHZ[index] > most_hz) index--;
    return 1000 * FILTERS_KHZ[index];
}
uint32_t hackrf_compute_baseband_filter_bw_round_down_lt(uint32_t hz) {
    return hackrf_compute_baseband_filter_bw(hz - 1);
}
int hackrf_set_baseband_filter_bandwidth(void *radio, uint32_t hz) {
    return called("set_baseband_filter_bandwidth", filter_hz = hz);
}
int hackrf_set_sample_rate(void *radio, double hz) {
    rate_hz = fmin(hz, 21.7e6), filter_hz = hackrf_compute_baseband_filter_bw(0.75 * hz);
    return called("set_sample_rate", hz);
}
int hackrf_set_freq(void *radio, uint64_t hz) {
    called("set_freq", hz);
    return hz > 7250e6 ? INVALID : (tune(hz), 0);
}

int hackrf_set_lna_gain(void *radio, uint32_t db) {
    return db > 40 ? INVALID : called("set_lna_gain", db / 8 * 8);
}
int hackrf_set_vga_gain(void *radio, uint32_t db) {
    return db > 62 ? INVALID : called("set_vga_gain", db / 2 * 2);
}
int hackrf_set_amp_enable(void *radio, uint8_t on) { return called("set_amp_enable", on); }
int hackrf_set_antenna_enable(void *radio, uint8_t on) {
    return called("set_bias_tee", bias_tee = on);
}

ACCEPTED(hackrf, init) ACCEPTED(hackrf, exit) ACCEPTED(hackrf, close) ACCEPTED(hackrf, stop_tx)
ACCEPTED(hackrf, device_list_free) ACCEPTED(hackrf, set_txvga_gain)
