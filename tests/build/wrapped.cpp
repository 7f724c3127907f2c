/* Uses each part of krn.hpp, and prints what test_cpp.py compares. */
#include <cmath>
#include <cstdio>
#include <cstring>

#include <krn.hpp>

namespace own
{

struct pair {
    std::int8_t first;
    double second;
};

const krn_record *krn_record_of(const pair *, krn_error **error)
{
    static krn_record *const record = [error] {
        krn_record *made = krn_record_new(sizeof(pair), error);
        krn_record_add(made, "first", offsetof(pair, first), KRN_INT8, 0, nullptr, error);
        krn_record_add(made, "second", offsetof(pair, second), KRN_FLOAT64, 0, nullptr, error);
        return made;
    }();
    return record;
}

} // namespace own

static const char source[] = R"(
@kernel(size=1)
def copy(out, flag, byte, half, whole, large, zero, real, turn, pull, pair, colour, last):
    out[0], out[1], out[2], out[3], out[4], out[5] = flag, byte, half, whole, large, zero
    out[6], out[7], out[8], out[9], out[10], out[11] = real, turn.imag, pull.z, pair.second, colour, last

@kernel
def add(y, x, a):
    assert a > 0
    y[grid(1)] += a * x[grid(1)]
)";

/* The module that it names is gone when it returns. */
static krn::kernel find(const char *name)
{
    return {krn::module(krn::call(krn_load_text, "test.krn", source, std::strlen(source), nullptr)), name};
}

static void pass_arguments(const krn::device &device)
{
    enum class colour : short { red, green };
    krn::array<double> out = krn::zeros<double>(device, 12);
    find("copy")(device, krn_automatic(), out, true, std::int8_t{-2}, std::uint16_t{65535}, -4, UINT64_MAX, -0.0F,
                 HUGE_VAL, std::complex<float>(0, 2.5F), std::array<float, 3>{5, 6, 7}, own::pair{8, 9}, colour::green,
                 krn_named("last", krn::arg(11)));
    std::printf("arguments:");
    for (double number : out.to_host())
        std::printf(" %g", number);
}

template <typename... Elements> static void name_types(const krn::device &device)
{
    std::printf("\ntypes:");
    (std::printf(" %s", krn_type_name(krn_array_type(krn::zeros<Elements>(device).get()))), ...);
}

static void make_views(const krn::device &device)
{
    const int numbers[] = {0, 1, 2, 3, 4, 5};
    const bool flags[] = {true, false};
    krn::array<int> table = krn::to_device(device, numbers).reshape(-1, 3);
    std::vector<int> column = table.slice(1, 1, 2).to_host();
    std::vector<bool> back = krn::to_device(device, flags).to_host();
    std::printf("\nviews: %d %d %zu, %d %d, empty %zu, flags %d %d\n", int(table.shape()[0]), int(table.shape()[1]),
                table.size(), column[0], column[1], krn::to_device(device, std::vector<float>()).to_host().size(),
                int(back[0]), int(back[1]));
}

template <typename Work> static void expect_error(const char *what, Work work)
{
    try {
        work();
    } catch (const krn::error &error) {
        const char *exception = krn_error_part(error.get(), 0, KRN_PART_EXCEPTION);
        what = what ? what : *exception ? exception : error.what();
        std::printf("%d: %.*s\n", error.status(), int(std::strcspn(what, "\n")), what);
    } catch (const std::invalid_argument &error) {
        std::puts(error.what());
    }
}

static void launch_and_fail(const krn::device &device)
{
    krn::stream stream(device);
    krn::array<int> x = krn::to_device(device, std::array<int, 2>{1, 2}), y;
    y = krn::zeros<int>(device, x.size());
    krn::launch launch = find("add").prepare(stream, krn_threads(2), y, x.get(), 2);
    launch.start();
    launch.set(2, 10);
    launch.start();
    int sums[2];
    y.read(sums, 2);
    std::printf("launch: %d %d\n", sums[0], sums[1]);

    expect_error(nullptr, [] { krn::module("missing.krn", {{"checked", "1"}}); });
    expect_error(nullptr, [] { krn::device("auto", {{"colour", "red"}}); });
    expect_error(nullptr, [&] {
        launch.set(2, 0);
        launch.start();
        stream.wait();
    });
    expect_error(nullptr, [&] { krn::array<float>(krn::call(krn_array_copy, device, x)); });
    expect_error("a count that is not the size", [&] { y.read(sums, 1); });
    krn::array<int> taken = std::move(x);
    expect_error("an array that was moved from", [&] { launch.set(1, x); });
}

static void differentiate(const krn::device &device)
{
    krn::array<double> x = krn::to_device(device, std::vector<double>{1, 2}), y = krn::zeros<double>(device, 2);
    krn::kernel add = find("add");
    {
        krn::tape dropped(device);
    }
    krn::tape tape(device);
    add(device, krn_automatic(), y, x, 3.0);
    auto [by_x, by_a] = tape.gradient(y, krn::to_device(device, std::vector<double>{10, 100}), x, krn_parameter("a"));
    std::printf("tape: %g %g %g, %g\n", by_x.to_host()[0], by_x.to_host()[1], by_a.to_host()[0],
                tape.tangent(y, krn_parameter("a"), 1.0).to_host()[1]);
    expect_error("a source that is not on the tape", [&] { tape.gradient(y, 1.0, krn::zeros<double>(device, 2)); });
}

int main()
{
    krn::device device;
    pass_arguments(device);
    name_types<bool, std::int8_t, std::uint16_t, long long, std::size_t, krn::float16, krn::bfloat16, double,
               std::complex<float>, own::pair>(device);
    make_views(device);
    launch_and_fail(device);
    differentiate(device);
}
