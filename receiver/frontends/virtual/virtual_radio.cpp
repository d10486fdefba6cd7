// A SoapySDR module that stands in for hardware: a tuner over a wide scene, or K coherent
// branches behind an imperfect mixer.
//
// It tunes from 0 to 6 GHz, at 1 kS/s to 200 MS/s. At the default gain of 40 dB its noise is -40
// dBFS, and at 80 dB it clips. The antenna LOAD leaves only the noise. A tuner's signals fill 70%
// of their channels and repeat every 8,192 samples; a sampler's are white.
//
// Arguments but scene and key are plain numbers in hertz and seconds. Defaults are in brackets.
//
// scene            A text file with a row for each slot and a column for each channel: linear SNRs,
//                  0 for idle. It repeats. [steady and keyed transmitters at all frequencies]
// slot             How long a row lasts. [0.1]
// start, spacing   The first column's centre, and the columns' distance. [a file fills the first
//                  tuning; else 0 and 100e3]
// spike            A DC spike, in dB over the band's noise. [none]
// seed             Draws the noise and the mixer's errors. [1]
// paced            0 makes samples as fast as they are read, and loses none. [1]
// queue            A reader this late gets an overflow. [0.25]
// mtu              Samples in a batch. [0.5 ms, at least 64]
// stale            How long a new tuning or mixture takes, beyond what is queued. [0]
// burst            Samples become readable only at multiples of this time, as behind a server. [at
//                  once]
// blocks           1 makes a read ignore its timeout, as SoapyPlutoSDR's does. [0]
// stamps           0 removes the timestamps and the clock. [1]
// key              The driver's key, such as SDRplay, which chooses its profile. Any other word
//                  gets the cautious one. [virtual]
// filter           An analog filter that can be this wide, and starts at a quarter of that. It
//                  stops signals but not the noise. [none]
// clock            The true sample rate over the stated one. The receiver checks it only under
//                  another key. [1]
// mixer, branches  N and K of a mixer. [a tuner]
// patterns         A library of this many +/-1 sequences a branch, in place of free weights. [0]
// errors           Scales the errors, whose standard deviations are 1 dB and 36 degrees a branch,
//                  and 0.5 dB and 11 degrees a weight. [1]
// thermal          A branch's own noise, in dB over one channel's. [-20]
//
// Faults:
//
// short=N             A read returns at most N samples.
// timeouts=N          Every Nth read times out, for N from 2.
// overflow=S, gap=S   20 ms go missing every S seconds: reported, or shown only by the timestamps.
// coerce=HZ           The rate is rounded to a multiple of this.
// refuse=HZ           Tunings from here up are silently ignored.
// stall=S             Only timeouts from then on.
// unplug=S, replug=S  A stream error at that time; the radio opens again this much later.
// drift=S, stuck=S    From then on the branches' phases are off; the mixer ignores writes.

#include <SoapySDR/Device.hpp>
#include <SoapySDR/Errors.h>
#include <SoapySDR/Registry.hpp>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <complex>
#include <deque>
#include <fstream>
#include <map>
#include <mutex>
#include <random>
#include <sstream>
#include <thread>

namespace {

using Sample = std::complex<float>;
using Samples = std::vector<Sample>;
using Count = long long;
using Text = std::string;

constexpr Count NOISE_SAMPLES = 1 << 18, PERIOD = 1 << 13, BLOCK = 1 << 12;
constexpr double NEVER = 1e18, TAU = 2 * M_PI;
// The noise has this amplitude at the middle gain, which is -40 dBFS.
constexpr double NOISE_AMPLITUDE = 0.01, MIDDLE_GAIN_DB = 40;
// A transmitter fills this share of its channel, and fades over this many inverse spacings.
constexpr double OCCUPIED = 0.7, FADE = 4;
constexpr double TONE_SNR = 100, GAP_S = 0.02;

const std::map<Text, double> DEFAULTS = {
    {"paced", 1},    {"queue", 0.25}, {"mtu", 0},      {"stamps", 1},    {"stale", 0},
    {"seed", 1},     {"slot", 0.1},   {"start", -1},   {"spacing", 0},   {"branches", 1},
    {"mixer", 0},    {"patterns", 0}, {"errors", 1},   {"thermal", -20}, {"drift", NEVER},
    {"short", 0},    {"timeouts", 0}, {"overflow", 0}, {"gap", 0},       {"coerce", 0},
    {"refuse", 0},   {"stuck", 0},    {"stall", NEVER}, {"unplug", NEVER}, {"replug", NEVER},
    {"spike", -300}, {"blocks", 0},   {"burst", 0},    {"filter", 0},    {"clock", 1},
};

double nowS() {
    using namespace std::chrono;
    return duration<double>(steady_clock::now().time_since_epoch()).count();
}

void sleepS(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

double amplitude(double db) { return std::pow(10, db / 20); }

// A number from 0 to 1 that depends only on its arguments (SplitMix64).
double chance(uint64_t a, uint64_t b) {
    uint64_t z = (a + 1) * 0x9e3779b97f4a7c15 + (b + 1) * 0xd1342543de82ef95;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return ((z ^ z >> 31) >> 11) * 0x1p-53;
}

Sample turn(double turns) { return Sample(std::polar(1.0, TAU * turns)); }

Samples randomPhases(Count size, uint64_t seed) {
    Samples phases(size);
    for (Count i = 0; i < size; i++) phases[i] = turn(chance(seed, i));
    return phases;
}

// The inverse transform, unscaled, of a power of two up to NOISE_SAMPLES.
void synthesise(Samples &x) {
    static const Samples roots = [] {
        Samples all(NOISE_SAMPLES);
        for (Count half = 1; half < NOISE_SAMPLES; half *= 2)
            for (Count i = 0; i < half; i++) all[half + i] = turn(0.5 * i / half);
        return all;
    }();
    const size_t size = x.size();
    for (size_t i = 1, j = 0; i < size; i++) {
        size_t bit = size >> 1;
        for (; j & bit; bit >>= 1) j ^= bit;
        if (i < (j ^= bit)) std::swap(x[i], x[j]);
    }
    for (size_t half = 1; half < size; half *= 2)
        for (size_t first = 0; first < size; first += 2 * half)
            for (size_t i = 0; i < half; i++) {
                const Sample odd = x[first + half + i] * roots[half + i];
                x[first + half + i] = x[first + i] - odd;
                x[first + i] += odd;
            }
}

// Noise of power 1 with an exactly flat spectrum, so that reusing it leaves no ripple.
const Sample *noiseAt(uint64_t offset) {
    static const Samples table = [] {
        Samples x = randomPhases(NOISE_SAMPLES, 0);
        synthesise(x);
        for (Sample &value : x) value /= std::sqrt(float(NOISE_SAMPLES));
        for (Count i = 0; i < BLOCK; i++) x.push_back(x[i]);
        return x;
    }();
    return &table[offset % NOISE_SAMPLES];
}

// Each channel's linear SNR in each slot: from a file, which repeats, or made up.
struct Scene {
    std::vector<std::vector<float>> rows;

    void load(const Text &path) {
        std::ifstream file(path);
        for (Text line; std::getline(file, line);) {
            std::replace(line.begin(), line.end(), ',', ' ');
            std::istringstream fields(line);
            std::vector<float> row;
            for (float snr; fields >> snr && snr >= 0;) row.push_back(snr);
            if (!fields.eof() || (!row.empty() && !rows.empty() && row.size() != rows[0].size()))
                throw std::runtime_error(path + " needs equally long rows of linear SNRs");
            if (!row.empty()) rows.push_back(row);
        }
        if (rows.empty()) throw std::runtime_error("no scene could be read from " + path);
    }

    double snr(Count slot, Count channel) const {
        if (!rows.empty()) {
            const auto &row = rows[slot % rows.size()];
            return channel >= 0 && channel < Count(row.size()) ? row[channel] : 0;
        }
        const double kind = chance(channel, 1);
        const bool keyed = chance(channel, 3 + (slot + Count(97 * kind)) / 8) < 0.4;
        return kind < 0.04 || (kind < 0.25 && keyed) ? std::pow(10, 1 + chance(channel, 2)) : 0;
    }
};

// What the analog side is set to, from a sample on.
struct Setup {
    Count from = 0;
    double centerHz = 100e6;
    Samples weights;
    Count tone = -1;
    bool terminated = false;
};

// An unplugged radio is remembered by its arguments, so that it can come back.
std::map<Text, double> unpluggedAtS;
std::mutex unpluggedMutex;

class VirtualRadio : public SoapySDR::Device {
  public:
    explicit VirtualRadio(const SoapySDR::Kwargs &arguments)
        : identity(SoapySDR::KwargsToString(arguments)) {
        for (const auto &[key, value] : arguments) {
            if (key == "scene") scene.load(value);
            else if (key == "key") driverKey = value;
            else if (option.count(key)) option[key] = number(key, value);
            else if (key != "driver" && key != "label" && key != "serial")
                throw std::runtime_error("the virtual radio has no argument " + key);
        }
        branches = option["branches"], channels = option["mixer"];
        if (branches < 1 || branches > 128 || channels > 4096 || (branches > 1 && !channels))
            throw std::runtime_error("branches go from 1 to 128, and need mixer=N, up to 4096");
        if (option["slot"] < 1e-6) throw std::runtime_error("slot must be at least 1e-6");
        if (option["clock"] < 0.01) throw std::runtime_error("clock must be at least 0.01");
        {
            std::lock_guard lock(unpluggedMutex);
            if (unpluggedAtS.count(identity)) {
                if (nowS() < unpluggedAtS[identity] + option["replug"])
                    throw std::runtime_error("the virtual radio is unplugged");
                option["unplug"] = NEVER;
            }
        }
        if (channels) rateHz = 100e3;
        random.seed(option["seed"]);
        noiseCursor = chance(option["seed"], 0) * NOISE_SAMPLES;
        std::normal_distribution<double> normal;
        const auto error = [&](double db, double turns) {
            const float gain = amplitude(option["errors"] * db * normal(random));
            return gain * turn(option["errors"] * turns * normal(random));
        };
        for (Count k = 0; k < branches; k++) {
            const Sample branch = error(1, 0.1);
            for (Count i = 0; i < channels; i++) response.push_back(branch * error(0.5, 0.03));
        }
        setups.emplace_back().weights.resize(response.size());
        noiseAt(0);
    }

    Text getDriverKey() const override { return driverKey; }
    Text getHardwareKey() const override { return channels ? "virtual sampler" : "virtual tuner"; }
    size_t getNumChannels(int direction) const override {
        return direction == SOAPY_SDR_RX ? branches : 0;
    }

    std::vector<Text> listAntennas(int, size_t) const override { return {"RX", "LOAD"}; }
    Text getAntenna(int, size_t) const override { return latest().terminated ? "LOAD" : "RX"; }
    void setAntenna(int, size_t, const Text &name) override {
        change([&](Setup &setup) { setup.terminated = name == "LOAD"; });
    }

    bool hasFrequencyCorrection(int, size_t) const override { return true; }
    void setFrequencyCorrection(int, size_t, double value) override { ppm = value; }
    double getFrequencyCorrection(int, size_t) const override { return ppm; }

    std::vector<Text> listGains(int, size_t) const override { return {"RF"}; }
    SoapySDR::Range getGainRange(int, size_t, const Text &) const override { return {0, 80}; }
    void setGain(int, size_t, const Text &, double db) override { gainDb = std::round(db); }
    double getGain(int, size_t, const Text &) const override { return gainDb; }

    SoapySDR::RangeList getSampleRateRange(int, size_t) const override { return {{1e3, 200e6}}; }
    double getSampleRate(int, size_t) const override { return rateHz; }
    void setSampleRate(int, size_t, double hz) override {
        if (hz < 1e3 || hz > 200e6) throw std::runtime_error("rate out of range");
        const double step = option["coerce"];
        rateHz = step ? step * std::max(1.0, std::round(hz / step)) : hz;
    }

    // The filter has two widths, and starts at the narrower.
    std::vector<double> listBandwidths(int, size_t) const override {
        const double widestHz = option.at("filter");
        return widestHz ? std::vector{widestHz / 4, widestHz} : std::vector<double>();
    }
    void setBandwidth(int, size_t, double hz) override { filterIsWide = hz >= option["filter"]; }
    double getBandwidth(int, size_t) const override {
        return option.at("filter") / (filterIsWide ? 1 : 4);
    }

    std::vector<Text> listFrequencies(int, size_t) const override { return {"RF"}; }
    SoapySDR::RangeList getFrequencyRange(int, size_t, const Text &) const override {
        return {{0, 6e9}};
    }
    double getFrequency(int, size_t, const Text &) const override { return latest().centerHz; }
    void setFrequency(int, size_t, const Text &, double hz, const SoapySDR::Kwargs &) override {
        if (hz < 0 || hz > 6e9) throw std::runtime_error("frequency out of range");
        if (!option["refuse"] || hz < option["refuse"])
            change([&](Setup &setup) { setup.centerHz = hz; });
    }

    bool hasHardwareTime(const Text &) const override { return option.at("stamps"); }
    Count getHardwareTime(const Text &) const override {
        std::lock_guard lock(mutex);
        return std::llround(sampled() * 1e9 / rateHz);
    }

    SoapySDR::ArgInfoList getSettingInfo() const override {
        SoapySDR::ArgInfoList all(1);
        all[0].key = "bias_tee", all[0].value = "false", all[0].type = SoapySDR::ArgInfo::BOOL;
        all[0].description = "Does nothing but read back";
        return all;
    }

    Text readSetting(const Text &key) const override {
        if (key == "paced") return option.at("paced") ? "true" : "false";
        if (key == "mixer_channels" && channels) return std::to_string(channels);
        if (key == "mixer_patterns" && channels) return std::to_string(Count(option.at("patterns")));
        return settings.count(key) ? settings.at(key) : "";
    }

    void writeSetting(const Text &key, const Text &value) override {
        if (key == "bias_tee") settings[key] = value == "true" ? "true" : "false";
        if (!channels || (option["stuck"] && position >= option["stuck"] * rateHz)) return;
        Samples weights(response.size());
        if (key == "mixer_weights" && !option["patterns"]) {
            std::istringstream fields(value);
            for (Sample &weight : weights) {
                float real, imag;
                if (!(fields >> real >> imag) || std::hypot(real, imag) > 1.001) return;
                weight = {real, imag};
            }
            change([&](Setup &setup) { setup.weights = weights; });
        } else if (key == "mixer_pattern" && number(key, value) < option["patterns"]) {
            for (size_t i = 0; i < weights.size(); i++)
                weights[i] = chipWeight(number(key, value), i / channels, i % channels);
            change([&](Setup &setup) { setup.weights = weights; });
        } else if (key == "mixer_tone") {
            change([&](Setup &setup) { setup.tone = value == "off" ? -1 : number(key, value); });
        } else if (key == "mixer_input") {
            change([&](Setup &setup) { setup.terminated = value == "load"; });
        } else return;
        settings[key] = value;
    }

    std::vector<Text> getStreamFormats(int, size_t) const override { return {"CF32"}; }
    Text getNativeStreamFormat(int, size_t, double &fullScale) const override {
        fullScale = 1;
        return "CF32";
    }
    SoapySDR::Stream *setupStream(int, const Text &format, const std::vector<size_t> &wanted,
                                  const SoapySDR::Kwargs &) override {
        streamed = std::max<Count>(wanted.size(), 1);
        if (format != "CF32" || streamed > branches) throw std::runtime_error("no such stream");
        return reinterpret_cast<SoapySDR::Stream *>(this);
    }
    size_t getStreamMTU(SoapySDR::Stream *) const override {
        return option.at("mtu") >= 1 ? option.at("mtu") : std::max(64.0, rateHz / 2000);
    }

    int activateStream(SoapySDR::Stream *, int flags, Count timeNs, size_t) override {
        // As UHD does: branches that start one after another would not be coherent.
        const bool timed = flags & SOAPY_SDR_HAS_TIME;
        if (streamed > 1 && option["stamps"] && !timed) return SOAPY_SDR_STREAM_ERROR;
        std::lock_guard lock(mutex);
        startedS = nowS() + (timed ? timeNs / 1e9 : 0), position = 0, active = true;
        setups.erase(setups.begin(), setups.end() - 1);
        // Only the first start places the scene, so that it stays where it is on the air.
        if (!spacingHz) placeScene();
        nextOverflowS = option["overflow"] ? option["overflow"] : NEVER;
        nextGapS = option["gap"] ? option["gap"] : NEVER;
        return 0;
    }
    int deactivateStream(SoapySDR::Stream *, int, Count) override {
        std::lock_guard lock(mutex);
        active = false;
        return 0;
    }

    int readStream(SoapySDR::Stream *, void *const *buffers, size_t wanted, int &flags,
                   Count &timeNs, long timeoutUs) override {
        std::unique_lock lock(mutex);
        if (option["blocks"]) timeoutUs = std::max(timeoutUs, 1000000L);
        const double timeS = position / rateHz, timeoutS = timeoutUs / 1e6;
        if (timeS >= option["unplug"]) {
            std::lock_guard remembered(unpluggedMutex);
            unpluggedAtS.emplace(identity, nowS());
            return SOAPY_SDR_STREAM_ERROR;
        }
        if (option["timeouts"] >= 1 && ++reads % Count(option["timeouts"]) == 1)
            return SOAPY_SDR_TIMEOUT;
        Count count = std::min(wanted, getStreamMTU(nullptr));
        if (option["short"] >= 1) count = std::min<Count>(count, option["short"]);
        double readyS = (position + count) / rateHz / option["clock"];
        if (option["burst"]) readyS = std::ceil(readyS / option["burst"]) * option["burst"];
        // Unpaced, samples come into being when they are waited for, so none are ever queued.
        double waitS = option["paced"] ? startedS + readyS - nowS()
                       : timeoutUs     ? 0
                                       : NEVER;
        if (!active || timeS >= option["stall"]) waitS = NEVER;
        if (waitS > 0) {
            lock.unlock();
            sleepS(std::min(waitS, timeoutS));
            if (waitS > timeoutS) return SOAPY_SDR_TIMEOUT;
            lock.lock();
        }
        if (-waitS > option["queue"]) {
            position = sampled();
            return SOAPY_SDR_OVERFLOW;
        }
        if (timeS >= std::min(nextOverflowS, nextGapS)) {
            const bool reported = timeS >= nextOverflowS;
            position += std::llround(GAP_S * rateHz);
            (reported ? nextOverflowS : nextGapS) =
                position / rateHz + option[reported ? "overflow" : "gap"];
            return reported ? SOAPY_SDR_OVERFLOW : SOAPY_SDR_TIMEOUT;
        }
        flags = option["stamps"] ? SOAPY_SDR_HAS_TIME : 0;
        timeNs = std::llround(position * 1e9 / rateHz);
        for (Count done = 0; done < count;) done += render(buffers, done, count - done);
        return count;
    }

  private:
    static double number(const Text &key, const Text &value) {
        char *end;
        const double parsed = std::strtod(value.c_str(), &end);
        const bool level = key == "thermal" || key == "spike";
        if (value.empty() || *end || !(std::abs(parsed) < 1e12) || (parsed < 0 && !level))
            throw std::runtime_error(key + " must be a plain number, such as 0.5 or 433e6");
        return parsed;
    }

    void placeScene() {
        const double columns = scene.rows.empty() ? 0 : scene.rows[0].size();
        spacingHz = option["spacing"] ? option["spacing"] : columns ? rateHz / columns : 100e3;
        startHz = option["start"] >= 0 ? option["start"]
                  : columns            ? setups.back().centerHz - std::floor(columns / 2) * spacingHz
                                       : 0;
    }

    // The sample that the converter is taking now; the reader may be some way behind it.
    Count sampled() const {
        if (!active) return 0;
        if (!option.at("paced")) return position;
        return std::max<Count>(0, (nowS() - startedS) * rateHz * option.at("clock"));
    }

    Setup latest() const {
        std::lock_guard lock(mutex);
        return setups.back();
    }

    template <class Edit> void change(Edit edit) {
        std::lock_guard lock(mutex);
        Setup next = setups.back();
        next.from = active ? sampled() + Count(option["stale"] * rateHz) : 0;
        edit(next);
        setups.push_back(next);
    }

    // A modulated wideband converter's weight: a Fourier coefficient of a +-1 sequence.
    Sample chipWeight(Count pattern, Count branch, Count channel) const {
        const Count chips = 2 * channels + 1;
        Sample sum;
        for (Count c = 0; c < chips; c++)
            sum += turn(double(c) * (channel + 1) / chips) *
                   (chance(pattern * branches + branch, c) < 0.5 ? 1.f : -1.f);
        return sum / std::sqrt(float(chips * branches));
    }

    // Renders up to the next change of slot or setup, and returns how many samples that was.
    Count render(void *const *buffers, Count done, Count count) {
        while (setups.size() > 1 && setups[1].from <= position) setups.pop_front();
        const Count slotSamples = std::max(1LL, std::llround(option["slot"] * rateHz));
        const Count slot = position / slotSamples, into = position % slotSamples;
        count = std::min({count, slotSamples - into, BLOCK});
        if (!channels) count = std::min(count, PERIOD - position % PERIOD);
        if (setups.size() > 1) count = std::min(count, setups[1].from - position);
        const float scale = NOISE_AMPLITUDE * amplitude(gainDb - MIDDLE_GAIN_DB);
        const uint64_t draw = random();
        for (Count k = 0; k < streamed; k++) {
            Sample *out = static_cast<Sample *>(buffers[k]) + done;
            if (channels) mix(out, count, k, slot, draw);
            else tune(out, count, slot, into, draw);
            float *values = reinterpret_cast<float *>(out);
            for (Count i = 0; i < 2 * count; i++) {
                const float scaled = values[i] * scale, below = scaled < 1.f ? scaled : 1.f;
                values[i] = below > -1.f ? below : -1.f;
            }
        }
        position += count;
        return count;
    }

    void mix(Sample *out, Count count, Count branch, Count slot, uint64_t draw) {
        const Setup &setup = setups.front();
        // Every source reads the noise table from a place of its own.
        const Count stride = NOISE_SAMPLES / (channels + branches);
        const Sample *thermal = noiseAt(draw + (channels + branch) * stride);
        const float thermalGain = amplitude(option["thermal"]);
        for (Count m = 0; m < count; m++) out[m] = thermalGain * thermal[m];
        const Sample drift = turn(position / rateHz >= option["drift"] ? 0.15 * branch : 0);
        for (Count i = 0; i < channels; i++) {
            const Count cell = branch * channels + i;
            const Sample weight = setup.weights[cell] * response[cell] * drift;
            if (weight == Sample()) continue;
            const float level = std::sqrt(1 + (setup.terminated ? 0 : scene.snr(slot, i)));
            const Sample *source = noiseAt(draw + i * stride), gain = weight * level;
            for (Count m = 0; m < count; m++) out[m] += gain * source[m];
            if (i == setup.tone)
                for (Count m = 0; m < count; m++)
                    out[m] += weight * float(std::sqrt(TONE_SNR)) * turn((position + m) % 8 / 8.0);
        }
    }

    // The signals repeat every PERIOD samples, so that a sample costs one addition at any rate.
    void tune(Sample *out, Count count, Count slot, Count into, uint64_t draw) {
        const Setup &setup = setups.front();
        const auto wanted = std::make_tuple(slot, setup.centerHz, setup.terminated);
        if (wanted != rendered) {
            const bool follows = rendered == std::make_tuple(slot - 1, setup.centerHz, false);
            std::swap(signals, fading);
            signals = period(setup, slot);
            if (!follows) fading = signals;
            rendered = wanted;
        }
        // Only ever forwards: noise that came again soon would pass for a cyclic prefix.
        const Sample *noise = noiseAt(noiseCursor), *fresh = &signals[position % PERIOD];
        noiseCursor += count + draw % count;
        for (Count m = 0; m < count; m++) out[m] = noise[m] + fresh[m];
        const double fadeSamples = FADE * rateHz / spacingHz;
        for (Count m = 0; m < count && into + m < fadeSamples; m++) {
            const float left = 0.5f + 0.5f * std::cos(float(M_PI * (into + m) / fadeSamples));
            out[m] += left * (fading[position % PERIOD + m] - fresh[m]);
        }
    }

    Samples period(const Setup &setup, Count slot) const {
        static const Samples phases = randomPhases(PERIOD, 1);
        Samples spectrum(PERIOD);
        const double binHz = rateHz / PERIOD, lowHz = setup.centerHz - rateHz / 2 - startHz;
        const Count reach = OCCUPIED / 2 * spacingHz / binHz;
        const Count first = std::floor(lowHz / spacingHz), last = (lowHz + rateHz) / spacingHz + 1;
        for (Count channel = first; channel <= last && !setup.terminated; channel++) {
            const double power = scene.snr(slot, channel) * spacingHz / rateHz / (2 * reach + 1);
            const Count middle = std::llround((channel * spacingHz - lowHz) / binHz);
            const Count end = std::min(middle + reach + 1, PERIOD);
            for (Count bin = std::max(middle - reach, 0LL); power && bin < end; bin++)
                spectrum[(bin + PERIOD / 2) % PERIOD] += float(std::sqrt(power)) * phases[bin];
        }
        if (const double heardHz = getBandwidth(SOAPY_SDR_RX, 0))
            for (Count bin = heardHz / 2 / binHz + 1; bin < PERIOD - heardHz / 2 / binHz; bin++)
                spectrum[bin] = 0;
        spectrum[0] += amplitude(option.at("spike"));
        synthesise(spectrum);
        return spectrum;
    }

    const Text identity;
    Text driverKey = "virtual";
    std::map<Text, double> option = DEFAULTS;
    std::map<Text, Text> settings = {{"bias_tee", "false"}, {"mixer_tone", "off"},
                                     {"mixer_input", "antenna"}};
    Scene scene;
    std::deque<Setup> setups;
    Samples response, signals, fading;
    std::tuple<Count, double, bool> rendered = {-2, 0, false};
    std::mt19937_64 random;
    uint64_t noiseCursor = 0;
    mutable std::mutex mutex;
    Count branches, channels, streamed = 1, position = 0, reads = 0;
    double rateHz = 2e6, gainDb = MIDDLE_GAIN_DB, ppm = 0, startHz = 0, spacingHz = 0;
    double startedS = 0, nextOverflowS = NEVER, nextGapS = NEVER;
    bool active = false, filterIsWide = false;
};

// SoapySDR shares one device among equal results, so the result must echo the arguments.
SoapySDR::KwargsList find(const SoapySDR::Kwargs &arguments) {
    if (!arguments.count("driver")) return {};
    SoapySDR::Kwargs found = arguments;
    found["label"] = "Virtual radio";
    return {found};
}

SoapySDR::Device *make(const SoapySDR::Kwargs &arguments) { return new VirtualRadio(arguments); }

SoapySDR::Registry registration("virtual", find, make, SOAPY_SDR_ABI_VERSION);

}  // namespace
