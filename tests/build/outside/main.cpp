/* Runs kernels on a device's arrays: built ones by their typed functions and by name, and one from its source. */
#include <cstdio>
#include <numeric>

#include <krn.hpp>

#include "motion.h"

static void expect(bool holds, const char *what)
{
    if (!holds)
        throw std::runtime_error(std::string("wrong: ") + what + "\n");
}

template <typename Number> static std::vector<Number> multiples(Number factor)
{
    std::vector<Number> numbers(100003);
    std::iota(numbers.begin(), numbers.end(), Number{0});
    for (Number &number : numbers)
        number *= factor;
    return numbers;
}

static void add_numbers(const krn::stream &stream)
{
    krn::kernel built(krn::module(motion_module), "saxpy"), from_source(krn::module(SOURCE_FILE), "saxpy");
    krn::array<float> x = krn::to_device(stream, multiples(1.0F)), y = krn::zeros<float>(stream, x.size());
    krn::call(motion_saxpy_f32_submit, stream, 1.0F, x, y);
    built(stream, krn_automatic(), 2.0F, x, y);
    from_source(stream, krn_automatic(), 4.0F, x, y);
    expect(y.to_host() == multiples(7.0F), "the sums of float32");

    const std::int64_t large = std::int64_t{1} << 40;
    krn::array<std::int64_t> whole = krn::to_device(stream, multiples(large));
    built(stream, krn_automatic(), std::int64_t{2}, whole, whole);
    expect(whole.to_host() == multiples(3 * large), "the sums of int64");
}

static void move_particles(const krn::stream &stream)
{
    const motion_Particle start[] = {{1, {1, 2, 3}}, {2, {4, 5, 6}}, {1, {7, 8, 9}}};
    krn::array<motion_Particle> particles = krn::to_device(stream, start);
    const motion_Step first = {1, 0.5F};
    krn::launch launch(krn::call(motion_move_prepare, stream, particles, &first));
    launch.start();
    launch.set(1, motion_Step{2, 10});
    launch.start();
    std::vector<motion_Particle> moved = particles.to_host();
    expect(moved[0].position[2] == 3.5F && moved[1].position[2] == 16 && moved[2].position[2] == 9.5F, "the particles");
}

static void differentiate(const krn::stream &stream)
{
    krn::array<float> x = krn::to_device(stream, multiples(1.0F)), y = krn::zeros<float>(stream, x.size());
    krn::tape tape(stream);
    krn::call(motion_saxpy_f32_submit, stream, 3.0F, x, y);
    auto [by_x] = tape.gradient(y, x, x);
    expect(by_x.to_host() == multiples(3.0F), "the gradient");
}

static void refuse_a_short_array()
{
    float x[3] = {}, y[4] = {};
    expect(motion_saxpy_f32(1, x, 3, y, 4) == KRN_ERROR_ARGUMENT, "a short array was not refused");
}

int main()
try {
    krn::device device;
    krn::stream stream(device);
    add_numbers(stream);
    move_particles(stream);
    differentiate(stream);
    refuse_a_short_array();
    std::printf("The result is right on %s.\n", krn_device_id(device.get()));
} catch (const std::exception &failure) {
    std::fputs(failure.what(), stderr);
    return 1;
}
