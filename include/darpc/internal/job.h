// A function that is to run elsewhere, with a Future for what it returns. Not for applications.
#pragma once

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "darpc/future.h"

namespace darpc::internal {

// Only the first of `Run`, `Fail` and a cancel has any effect.
class Job {
 public:
  // `then` runs after the function, or in its place, and before the future completes.
  virtual void Run(absl::FunctionRef<void()> then) = 0;
  virtual void Fail(absl::Status why) = 0;
  virtual SharedOperation& outcome() = 0;

  // This runs if a cancel comes first. Set it before the future is given out.
  absl::AnyInvocable<void()> on_cancel;

 protected:
  ~Job() = default;
};

// The T of the future for a function that returns `Returned`.
template <typename Returned>
struct FutureValue : std::type_identity<Returned> {
  static_assert(
      !requires(Returned& returned) { Future(std::move(returned)); },
      "to start a call or a coroutine elsewhere, Detach() it there");
};
template <>
struct FutureValue<absl::Status> : std::type_identity<void> {};
template <>
struct FutureValue<void> : std::type_identity<void> {};
template <typename T>
struct FutureValue<absl::StatusOr<T>> : std::type_identity<T> {};

template <typename Work>
using ValueOf = typename FutureValue<std::remove_cvref_t<std::invoke_result_t<Work&>>>::type;

template <typename Work>
class JobOf final : public Cell<ValueOf<Work>>, public Job {
 public:
  explicit JobOf(Work work) : work_(std::move(work)) {}

  void Run(absl::FunctionRef<void()> then) override {
    if (!this->Claim()) return then();
    Result<ValueOf<Work>> result = Outcome();
    then();
    End(std::move(result));
  }

  void Fail(absl::Status why) override {
    if (this->Claim()) End(std::move(why));
  }

  void Cancel() override {
    if (!this->Claim()) return;
    if (on_cancel) on_cancel();
    End(CancelledByOwner());
  }

  SharedOperation& outcome() override { return *this; }

 private:
  Result<ValueOf<Work>> Outcome() {
    try {
      if constexpr (std::is_void_v<std::invoke_result_t<Work&>>) {
        (*work_)();
        return absl::OkStatus();
      } else {
        return (*work_)();
      }
    } catch (...) {
      return ExceptionStatus("a function that was given to Run()");
    }
  }

  void End(Result<ValueOf<Work>> result) {
    work_.reset();
    this->Fill(std::move(result));
  }

  std::optional<Work> work_;
};

// GCC 12 copies the bytes of a lambda that is written inside a `co_await`, and destroys its
// captures twice. Where that would do harm the future has this type, which is awaited only by its
// name.
template <typename T>
class [[nodiscard]] NameBeforeAwait : public Future<T> {
 public:
  using Future<T>::Future;

  friend void operator co_await(NameBeforeAwait&& /*name_the_future_first_for_gcc_12*/) = delete;
};

template <typename Work>
inline constexpr bool kUnsafeInCoAwait =
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
    !std::is_reference_v<Work> && !std::is_trivially_destructible_v<Work>;
#else
    false;
#endif

template <typename Work>
using JobFuture = std::conditional_t<kUnsafeInCoAwait<Work>, NameBeforeAwait<ValueOf<Work>>,
                                     Future<ValueOf<Work>>>;

// Gives `submit` a Job for `work`, and returns its future.
template <typename Work, typename Submit>
JobFuture<Work> StartJob(Work&& work, Submit submit) {
  const auto job = std::make_shared<JobOf<std::decay_t<Work>>>(std::forward<Work>(work));
  JobFuture<Work> future(job->MakeHandle());
  submit(job);
  return future;
}

}  // namespace darpc::internal
