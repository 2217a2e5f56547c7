// These functions wait for several futures at once. Each consumes its futures, which may be Tasks.
// Cancelling or dropping the returned future does the same to all of them.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "darpc/future.h"
#include "darpc/internal/combinator.h"

namespace darpc {

namespace internal {

template <typename T>
using Values = std::conditional_t<std::is_void_v<T>, void, std::vector<T>>;

template <typename T>
using Value = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

template <typename T>
absl::StatusOr<Value<T>> TakeValue(Handle& handle) {
  Result<T> result = Future<T>(std::move(handle)).Get();
  if constexpr (std::is_void_v<T>) {
    return result.ok() ? absl::StatusOr<std::monostate>(std::monostate()) : std::move(result);
  } else {
    return result;
  }
}

template <typename T>
Future<T> GatherAll(std::vector<Handle> handles, typename Combinator<T>::Collect collect) {
  const size_t count = CountValid(handles);
  return Combinator<T>::Start(std::move(handles), count, collect);
}

}  // namespace internal

// Completes when all the futures have completed. The outcome is their values in order, or the first
// error in that order. For futures of void, it returns a future of void.
template <template <typename> class F, typename T>
Future<internal::Values<T>> WhenAll(std::vector<F<T>> futures) {
  using Values = internal::Values<T>;
  const auto collect = [](std::vector<internal::Handle> handles,
                          size_t) -> internal::Result<Values> {
    std::vector<internal::Value<T>> values;
    absl::Status status;
    for (internal::Handle& handle : handles) {
      auto value = internal::TakeValue<T>(handle);
      status.Update(value.status());
      if (!std::is_void_v<T> && status.ok()) values.push_back(*std::move(value));
    }
    if constexpr (!std::is_void_v<T>) {
      if (status.ok()) return values;
    }
    return status;
  };
  return internal::GatherAll<Values>(internal::HandlesOf(futures), collect);
}

// Does the same for futures of different types. In the tuple, std::monostate stands for void.
template <typename... Ts>
Future<std::tuple<internal::Value<Ts>...>> WhenAll(Future<Ts>... futures) {
  using Values = std::tuple<internal::Value<Ts>...>;
  const auto collect = [](std::vector<internal::Handle> handles, size_t) {
    auto next = handles.begin();
    std::tuple<absl::StatusOr<internal::Value<Ts>>...> results{internal::TakeValue<Ts>(*next++)...};
    const auto join = [](auto&... each) -> absl::StatusOr<Values> {
      absl::Status status;
      (status.Update(each.status()), ...);
      if (!status.ok()) return status;
      return Values(*std::move(each)...);
    };
    return std::apply(join, results);
  };
  std::vector<internal::Handle> handles;
  (handles.push_back(std::move(internal::PrivateAccess::HandleOf(futures))), ...);
  return internal::GatherAll<Values>(std::move(handles), collect);
}

// The outcome of `WhenAny`.
template <typename T>
struct First {
  size_t index = 0;
  typename Future<T>::Result result;

  // These are all the futures in their original order, and the future at `index` is now empty. Drop
  // them to cancel the others, or pass them to `WhenAny` again, for example to await a quorum.
  std::vector<Future<T>> futures;
};

// Completes when any of the futures succeeds or fails. If several have completed by the time it is
// waited for, it picks the first in order. It skips empty futures. Its own status reports only
// misuse: it is INVALID_ARGUMENT if there is no valid future.
template <template <typename> class F, typename T>
Future<First<T>> WhenAny(std::vector<F<T>> futures) {
  const auto collect = [](std::vector<internal::Handle> handles,
                          size_t index) -> absl::StatusOr<First<T>> {
    if (internal::CountValid(handles) == 0) {
      return absl::InvalidArgumentError("WhenAny() was given no future to wait for");
    }
    First<T> first = {index, Future<T>(std::move(handles[index])).Get(), {}};
    first.futures.reserve(handles.size());
    for (internal::Handle& handle : handles) first.futures.emplace_back(std::move(handle));
    return first;
  };
  std::vector<internal::Handle> handles = internal::HandlesOf(futures);
  const size_t wanted = internal::CountValid(handles) > 0 ? 1 : 0;
  return internal::Combinator<First<T>>::Start(std::move(handles), wanted, collect);
}

template <typename T, std::convertible_to<Future<T>>... Others>
Future<First<T>> WhenAny(Future<T> future, Others... others) {
  std::vector<Future<T>> futures;
  futures.push_back(std::move(future));
  (futures.push_back(std::move(others)), ...);
  return WhenAny(std::move(futures));
}

}  // namespace darpc
