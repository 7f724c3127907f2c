/* krn for C++17: objects that free themselves, errors as exceptions, and arrays that know their element's type.
 *
 *     krn::device device;
 *     krn::kernel saxpy(krn::module("saxpy.krn"), "saxpy");
 *     krn::array<float> x = krn::to_device(device, std::vector<float>{1, 2, 3}), y = krn::zeros<float>(device, 3);
 *     saxpy(device, krn_automatic(), 2.0f, x, y);
 *     std::vector<float> result = y.to_host();
 *
 * It is a thin layer over krn.h, whose rules for ownership and threads hold here too. krn::call reaches all the rest of
 * that header. What is in krn::detail may change. */
#ifndef KRN_HPP
#define KRN_HPP

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "krn.h"

namespace krn
{

/* what() is krn_error_message. */
class error : public std::runtime_error
{
  public:
    /* Takes the krn_error over. */
    explicit error(krn_error *owned) : error(std::shared_ptr<krn_error>(owned, krn_error_free))
    {
    }

    krn_status status() const noexcept
    {
        return krn_error_status(get());
    }

    const krn_error *get() const noexcept
    {
        return held.get();
    }

  private:
    explicit error(std::shared_ptr<krn_error> shared)
        : std::runtime_error(krn_error_message(shared.get())), held(std::move(shared))
    {
    }

    std::shared_ptr<krn_error> held;
};

/* Elements that C++17 has no type for. */
struct float16 {
    std::uint16_t bits;
};

struct bfloat16 {
    std::uint16_t bits;
};

namespace detail
{

struct object {
};

/* The one owner of an object of krn.h. After a move it holds NULL. */
template <typename Object, void (*free_object)(Object *)> class owner : public object
{
  public:
    Object *get() const noexcept
    {
        return held.get();
    }

  protected:
    explicit owner(Object *owned) noexcept : held(owned)
    {
    }

  private:
    struct freer {
        void operator()(Object *owned) const noexcept
        {
            free_object(owned);
        }
    };

    std::unique_ptr<Object, freer> held;
};

template <typename Value> decltype(auto) unwrap(Value &&value)
{
    if constexpr (std::is_base_of_v<object, std::decay_t<Value>>)
        return value.get();
    else
        return std::forward<Value>(value);
}

} // namespace detail

/* Calls a C function whose last parameter is `krn_error **`, of krn.h or from `krn build`, and throws its error. An
 * object of this header is passed as its pointer. */
template <typename Function, typename... Values> auto call(Function function, Values &&...values)
{
    krn_error *failure = nullptr;
    auto result = function(detail::unwrap(std::forward<Values>(values))..., &failure);
    if (failure)
        throw error(failure);
    return result;
}

/* Names and values, as for krn_options_set: krn::options{{"checked", "1"}}. */
class options : public detail::owner<krn_options, krn_options_free>
{
  public:
    options(std::initializer_list<std::pair<std::string, std::string>> settings = {})
        : owner(krn::call(krn_options_new))
    {
        for (const auto &[name, value] : settings)
            krn::call(krn_options_set, get(), name.c_str(), value.c_str());
    }
};

class device : public detail::owner<krn_device, krn_close>
{
  public:
    /* `which` is as for krn_open. */
    explicit device(const std::string &which = "auto", const options &settings = {})
        : owner(krn::call(krn_open, which.c_str(), settings))
    {
    }

    /* Takes over a device or a stream, such as one from krn_adopt. */
    explicit device(krn_device *owned) noexcept : owner(owned)
    {
    }

    std::string name() const
    {
        return krn_device_name(get());
    }

    void wait() const
    {
        krn::call(krn_wait, get());
    }
};

/* Another queue of a device, which serves wherever a device does. */
class stream : public device
{
  public:
    explicit stream(const device &parent) : device(krn::call(krn_stream_new, parent))
    {
    }
};

namespace detail
{

template <typename Element> constexpr krn_type type_of()
{
    constexpr int widths = (sizeof(Element) > 1) + (sizeof(Element) > 2) + (sizeof(Element) > 4);
    if constexpr (std::is_same_v<Element, bool>)
        return KRN_BOOL;
    else if constexpr (std::is_integral_v<Element> && sizeof(Element) <= sizeof(std::int64_t))
        return static_cast<krn_type>((std::is_signed_v<Element> ? KRN_INT8 : KRN_UINT8) + widths);
    else
        return std::is_same_v<Element, float>                  ? KRN_FLOAT32
               : std::is_same_v<Element, double>               ? KRN_FLOAT64
               : std::is_same_v<Element, std::complex<float>>  ? KRN_COMPLEX64
               : std::is_same_v<Element, std::complex<double>> ? KRN_COMPLEX128
               : std::is_same_v<Element, float16>              ? KRN_FLOAT16
               : std::is_same_v<Element, bfloat16>             ? KRN_BFLOAT16
                                                               : KRN_RECORD;
}

template <typename Element, typename = void> inline constexpr bool has_record = false;

template <typename Element>
inline constexpr bool has_record<
    Element, std::void_t<decltype(krn_record_of(std::declval<const Element *>(), std::declval<krn_error **>()))>> =
    true;

/* NULL for a number. */
template <typename Element> const krn_record *record_of()
{
    static_assert(type_of<Element>() != KRN_RECORD || has_record<Element>,
                  "krn takes a number, a krn::array, a std::array, a krn_arg, or a struct that has a krn_record_of");
    if constexpr (has_record<Element>)
        return krn::call(
            [](krn_error **failure) { return krn_record_of(static_cast<const Element *>(nullptr), failure); });
    else
        return nullptr;
}

template <typename... Extents> std::array<std::int64_t, sizeof...(Extents)> shape_of(Extents... extents)
{
    static_assert((std::is_convertible_v<Extents, std::int64_t> && ...) && !(std::is_floating_point_v<Extents> || ...),
                  "an extent is an integer");
    return {static_cast<std::int64_t>(extents)...};
}

} // namespace detail

/* An array of a device, or a view of one. As with a pointer, const does not protect its elements. */
template <typename Element> class array : public detail::owner<krn_array, krn_array_free>
{
  public:
    /* No array, until one is assigned. */
    array() noexcept : owner(nullptr)
    {
    }

    /* Takes the array over, and throws std::invalid_argument if its krn_type is not the element's. */
    explicit array(krn_array *owned) : owner(owned)
    {
        if (owned && krn_array_type(owned) != detail::type_of<Element>())
            throw std::invalid_argument(std::string("an array of ") + krn_type_name(krn_array_type(owned)) +
                                        " is no krn::array of " + krn_type_name(detail::type_of<Element>()));
    }

    std::vector<std::int64_t> shape() const
    {
        return {krn_array_shape(get()), krn_array_shape(get()) + krn_array_rank(get())};
    }

    /* Of all the elements. */
    std::size_t size() const noexcept
    {
        std::size_t count = get() ? 1 : 0;
        for (int axis = 0; axis < krn_array_rank(get()); axis++)
            count *= static_cast<std::size_t>(krn_array_shape(get())[axis]);
        return count;
    }

    /* These three copy every element, in C order, after the device's earlier work. */

    void write(const Element *elements, std::size_t count) const
    {
        krn::call(krn_array_write, get(), elements, count * sizeof(Element));
    }

    void read(Element *elements, std::size_t count) const
    {
        krn::call(krn_array_read, get(), elements, count * sizeof(Element));
    }

    std::vector<Element> to_host() const
    {
        /* A vector of booleans holds bits. */
        std::vector<std::conditional_t<std::is_same_v<Element, bool>, unsigned char, Element>> elements(size());
        krn::call(krn_array_read, get(), elements.data(), elements.size() * sizeof(Element));
        if constexpr (std::is_same_v<Element, bool>)
            return {elements.begin(), elements.end()};
        else
            return elements;
    }

    /* Views, as from krn_array_slice and krn_array_reshape. */

    array slice(int axis, std::int64_t start, std::int64_t stop, std::int64_t step = 1) const
    {
        return array(krn::call(krn_array_slice, get(), axis, start, stop, step));
    }

    template <typename... Extents> array reshape(Extents... extents) const
    {
        return array(krn::call(krn_array_reshape, get(), int{sizeof...(extents)}, detail::shape_of(extents...).data()));
    }
};

template <typename Element, typename... Extents> array<Element> zeros(const device &home, Extents... extents)
{
    return array<Element>(krn::call(krn_array_new_in, home, KRN_MEMORY_DEVICE, detail::type_of<Element>(),
                                    detail::record_of<Element>(), int{sizeof...(extents)},
                                    detail::shape_of(extents...).data()));
}

/* An array of one axis with the elements of a std::vector, a std::array, a C array, or any other that has data(). */
template <typename Container> auto to_device(const device &home, const Container &elements)
{
    auto made = krn::zeros<std::decay_t<decltype(*std::data(elements))>>(home, std::size(elements));
    made.write(std::data(elements), std::size(elements));
    return made;
}

/* A file of kernels. Copies share it. */
class module : public detail::object
{
  public:
    explicit module(const std::string &path, const options &settings = {})
        : module(krn::call(krn_load_file, path.c_str(), settings))
    {
    }

    /* Takes over a module, such as one from krn_load_text. */
    explicit module(krn_module *owned) : held(owned, krn_module_free)
    {
    }

    /* The kernels of `krn build`, from a function such as linear_module. */
    explicit module(krn_module *(*built)(krn_error **)) : held(krn::call(built), [](krn_module *) {})
    {
    }

    krn_module *get() const noexcept
    {
        return held.get();
    }

  private:
    std::shared_ptr<krn_module> held;
};

/* The argument for a number, an array, a std::array as a vector, a struct or a krn_arg. It borrows from the value. */
template <typename Value> krn_arg arg(const Value &value)
{
    constexpr krn_type type = detail::type_of<Value>();
    static_assert(type != KRN_FLOAT16 && type != KRN_BFLOAT16, "pass krn_floating(KRN_FLOAT16, number, 0) or its like");
    if constexpr (std::is_same_v<Value, krn_arg>)
        return value;
    else if constexpr (std::is_enum_v<Value>)
        return krn::arg(static_cast<std::underlying_type_t<Value>>(value));
    else if constexpr (type == KRN_RECORD)
        return krn_struct(detail::record_of<Value>(), &value);
    else if constexpr (std::is_integral_v<Value>)
        return krn_integer(type, static_cast<std::int64_t>(value));
    else
        return krn_floating(type, static_cast<double>(std::real(value)), static_cast<double>(std::imag(value)));
}

template <typename Element> krn_arg arg(const array<Element> &value)
{
    return krn_array_arg(value.get());
}

inline krn_arg arg(krn_array *value)
{
    return krn_array_arg(value);
}

template <typename Element, std::size_t width> krn_arg arg(const std::array<Element, width> &value)
{
    return krn_vector(detail::type_of<Element>(), value.data(), width);
}

/* A kernel with its grid and arguments, as from krn_prepare. */
class launch : public detail::owner<krn_launch, krn_launch_free>
{
  public:
    /* Takes the launch over, as from a _prepare function of `krn build`. */
    explicit launch(krn_launch *owned) noexcept : owner(owned)
    {
    }

    void start()
    {
        krn::call(krn_start, get());
    }

    template <typename Value> void set(std::size_t index, const Value &value)
    {
        krn::call(krn_launch_set, get(), index, krn::arg(value));
    }
};

/* One of a module's kernels, which keeps the module alive. Its name is looked up at its first launch. */
class kernel
{
  public:
    kernel(krn::module from, std::string called) : source(std::move(from)), name(std::move(called))
    {
    }

    /* Queues it and returns, as krn_submit does. Each value is as for krn::arg. */
    template <typename... Values> void operator()(const device &queue, krn_grid grid, const Values &...values) const
    {
        const std::array<krn_arg, sizeof...(values)> args = {krn::arg(values)...};
        krn::call(krn_submit, queue, source, name.c_str(), grid, args.data(), args.size());
    }

    template <typename... Values> launch prepare(const device &queue, krn_grid grid, const Values &...values) const
    {
        const std::array<krn_arg, sizeof...(values)> args = {krn::arg(values)...};
        return launch(krn::call(krn_prepare, queue, source, name.c_str(), grid, args.data(), args.size()));
    }

  private:
    krn::module source;
    std::string name;
};

/* Records this thread's work on the device, from its construction until end() or the first derivative. */
class tape : public detail::owner<krn_tape, krn_tape_free>
{
  public:
    /* `memory_bytes` is as for krn_tape_begin. */
    explicit tape(const device &queue, std::int64_t memory_bytes = 0)
        : owner(krn::call(krn_tape_begin, queue, memory_bytes))
    {
    }

    void end()
    {
        if (std::exchange(is_recording, false))
            krn::call(krn_tape_end, get());
    }

    /* The gradient of the sum of the output's elements, each times its seed, which is a number or an array. It is a
     * std::tuple with an array for each source. That of a krn_parameter holds doubles. */
    template <typename Element, typename Seed, typename... Sources>
    auto gradient(const array<Element> &output, const Seed &seed, const Sources &...sources)
    {
        end();
        const krn_arg wanted = krn::arg(output), weight = krn::arg(seed);
        const std::array<krn_arg, sizeof...(sources)> args = {krn::arg(sources)...};
        std::array<krn_array *, sizeof...(sources)> made = {};
        krn::call(krn_tape_gradient, get(), &wanted, std::size_t{1}, &weight, args.data(), args.size(), made.data());
        return adopt<Sources...>(made, std::index_sequence_for<Sources...>());
    }

    /* How fast the output changes as the source moves in a direction, which is a number or an array. */
    template <typename Element, typename Source, typename Direction>
    array<Element> tangent(const array<Element> &output, const Source &source, const Direction &direction)
    {
        end();
        const krn_arg wanted = krn::arg(output), moved = krn::arg(source), along = krn::arg(direction);
        krn_array *made = nullptr;
        krn::call(krn_tape_tangent, get(), &wanted, std::size_t{1}, &moved, std::size_t{1}, &along, &made);
        return array<Element>(made);
    }

    std::int64_t bytes() const noexcept
    {
        return krn_tape_bytes(get());
    }

  private:
    /* All have an owner before any can be refused for its type. */
    template <typename... Sources, std::size_t... index>
    static auto adopt(const std::array<krn_array *, sizeof...(Sources)> &made, std::index_sequence<index...>)
    {
        std::array<std::unique_ptr<krn_array, void (*)(krn_array *)>, sizeof...(Sources)> held = {
            {{made[index], krn_array_free}...}};
        return std::tuple{
            std::conditional_t<std::is_same_v<Sources, krn_arg>, array<double>, Sources>(held[index].release())...};
    }

    bool is_recording = true;
};

} // namespace krn

#endif
