/* Adds waves together from C++, on a stream. krn.hpp frees each object, and throws each error. */
#include <cmath>
#include <cstdio>

#include <krn.hpp>

int main()
try {
    std::vector<float> wave(1000);
    for (std::size_t i = 0; i < wave.size(); i++)
        wave[i] = std::sin(0.01F * static_cast<float>(i));

    krn::device device;
    krn::stream stream(device);
    krn::kernel saxpy(krn::module("examples/saxpy.krn"), "saxpy");
    krn::array<float> x = krn::to_device(device, wave), y = krn::zeros<float>(device, wave.size());

    /* y = 2 * x + x[::-1] / 2 */
    saxpy(stream, krn_automatic(), 2.0F, x, y);
    saxpy(stream, krn_automatic(), 0.5F, x.slice(0, KRN_NONE, KRN_NONE, -1), y);

    std::vector<float> sum = y.to_host();
    bool is_right = true;
    for (std::size_t i = 0; i < wave.size(); i++)
        is_right &= sum[i] == 2 * wave[i] + wave[wave.size() - 1 - i] / 2;
    std::puts(is_right ? "The result is right." : "The result is wrong.");
    return !is_right;
} catch (const std::exception &failure) {
    std::fputs(failure.what(), stderr);
    return 1;
}
