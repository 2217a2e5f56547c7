#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/time/time.h"
#include "darpc/future.h"
#include "darpc/internal/completion_list.h"

namespace darpc {

// A completed future and the tag that it was added with. It is move-only.
template <typename Tag>
class Completion {
 public:
  Tag tag;

  // Returns whether the future is a `Future<T>`.
  template <typename T>
  bool Is() const {
    return type_ == &kType<T>;
  }

  // Takes the outcome of a `Future<T>`. With the wrong T it returns INVALID_ARGUMENT and takes
  // nothing. A plain `Get()` takes only the status, whatever the type.
  template <typename T = void>
  typename Future<T>::Result Get() {
    if (Is<T>()) return Future<T>(std::move(handle_)).Get();
    if constexpr (std::is_void_v<T>) {
      return type_->take_status(std::move(handle_));
    } else {
      return absl::InvalidArgumentError("Get<T>() names another type than the future's");
    }
  }

 private:
  template <typename>
  friend class CompletionStream;

  struct Type {
    absl::Status (*take_status)(internal::Handle handle);
  };

  template <typename T>
  static absl::Status TakeStatus(internal::Handle handle) {
    if constexpr (std::is_void_v<T>) {
      return Future<T>(std::move(handle)).Get();
    } else {
      return Future<T>(std::move(handle)).Get().status();
    }
  }

  // This is not const, so that a linker cannot merge the objects of two types.
  template <typename T>
  static constinit inline Type kType = {&TakeStatus<T>};

  Completion(Tag its_tag, const Type* type, internal::Handle handle)
      : tag(std::move(its_tag)), type_(type), handle_(std::move(handle)) {}

  const Type* type_;
  internal::Handle handle_;
};

// Hands back futures in the order in which they complete, whatever their channels and types. A
// thread that takes from it polls for those channels itself. Any number of threads may add and take
// at once. Destroying it cancels the futures that are still in it.
template <typename Tag = uint64_t>
class CompletionStream {
 public:
  // Consumes the future.
  template <typename T>
  void Add(Future<T> future, Tag tag) {
    list_.Add(std::make_shared<Entry>(std::move(internal::PrivateAccess::HandleOf(future)),
                                      std::move(tag), &Completion<Tag>::template kType<T>));
  }

  // Counts the futures that were added and not yet taken.
  size_t size() const { return list_.size(); }

  // Returns a completed future if there is one, without waiting.
  std::optional<Completion<Tag>> Poll() { return Take(absl::ZeroDuration()); }

  // Waits for the next future to complete. If the stream is empty it returns nothing, so `while
  // (auto done = stream.Take())` drains the stream. A callback or handler must not block, so there
  // both forms of `Take` act like `Poll`.
  std::optional<Completion<Tag>> Take() { return Unwrap(list_.Take(std::nullopt)); }

  // Waits at most `timeout`, even if the stream is empty, because another thread may add a future.
  std::optional<Completion<Tag>> Take(absl::Duration timeout) {
    return Unwrap(list_.Take(timeout));
  }

 private:
  using Type = typename Completion<Tag>::Type;

  struct Entry final : internal::CompletionList::Entry {
    Entry(internal::Handle future, Tag its_tag, const Type* its_type)
        : internal::CompletionList::Entry(std::move(future)),
          tag(std::move(its_tag)),
          type(its_type) {}

    Tag tag;
    const Type* type;
  };

  static std::optional<Completion<Tag>> Unwrap(
      const std::shared_ptr<internal::CompletionList::Entry>& taken) {
    if (taken == nullptr) return std::nullopt;
    Entry& entry = static_cast<Entry&>(*taken);
    return Completion<Tag>(std::move(entry.tag), entry.type, std::move(entry.handle));
  }

  internal::CompletionList list_;
};

}  // namespace darpc
