#include "src/base/errors.h"

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <system_error>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"

namespace darpc {
namespace {

constexpr char kNotRunKey[] = "darpc/not-run";
constexpr char kCauseKey[] = "darpc/connect-failure";

// A printed status shows its payloads, so these are words. They follow ConnectFailure's order.
constexpr std::array kCauses = {"name not found",   "no RDMA device", "no route",
                                "nobody listening", "rejected",       "version mismatch",
                                "timed out"};
static_assert(kCauses.size() == static_cast<size_t>(ConnectFailure::kTimedOut) + 1);

}  // namespace

bool MayHaveRun(const absl::Status& status) { return !status.GetPayload(kNotRunKey).has_value(); }

std::optional<ConnectFailure> ConnectFailureOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kCauseKey);
  for (size_t cause = 0; payload.has_value() && cause < kCauses.size(); ++cause) {
    if (*payload == kCauses[cause]) return static_cast<ConnectFailure>(cause);
  }
  return std::nullopt;
}

namespace internal {

std::string ErrnoText(int error) {
  error = std::abs(error);
  const char* name = strerrorname_np(error);
  return absl::StrCat(std::generic_category().message(error), " (", name != nullptr ? name : "?",
                      ")");
}

absl::Status SystemError(std::string_view what, int error) {
  error = std::abs(error);
  const bool shortage = error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS ||
                        error == ENOSPC || error == EAGAIN;
  return {
      shortage ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kUnavailable,
      Cat(what, ": ", ErrnoText(error), error == EMFILE ? "; raise the limit with ulimit -n" : "")};
}

absl::Status WithMessage(const absl::Status& status, std::string_view message) {
  absl::Status result(status.code(), Cat(message));
  status.ForEachPayload(
      [&](absl::string_view key, const absl::Cord& value) { result.SetPayload(key, value); });
  return result;
}

absl::Status Prefixed(std::string_view context, const absl::Status& status) {
  return WithMessage(status, Cat(context, ": ", status.message()));
}

bool IsMark(std::string_view key) { return key == kNotRunKey || key == kCauseKey; }

absl::Status ProtocolError(std::string_view what) {
  return absl::InternalError(Cat("protocol error: ", what));
}

absl::Status OutOfMemory(std::string_view who) {
  return absl::ResourceExhaustedError(Cat(who, " ran out of memory"));
}

absl::Status NotRun(absl::Status status) {
  status.SetPayload(kNotRunKey, absl::Cord("safe to retry"));
  return status;
}

absl::Status MightHaveRun(absl::Status status) {
  status.ErasePayload(kNotRunKey);
  return status;
}

absl::Status WithCause(ConnectFailure cause, absl::Status status) {
  status.SetPayload(kCauseKey, absl::Cord(kCauses[static_cast<size_t>(cause)]));
  return status;
}

absl::Status ConnectError(ConnectFailure cause, std::string_view message) {
  return WithCause(cause, absl::UnavailableError(Cat(message)));
}

absl::Status Rejection(const absl::Status& reason) {
  return WithCause(ConnectFailure::kRejected, Prefixed("rejected by the server", reason));
}

absl::Status AsUnavailable(const absl::Status& status) {
  absl::Status result = absl::UnavailableError(status.message());
  const std::optional<ConnectFailure> cause = ConnectFailureOf(status);
  return cause.has_value() ? WithCause(*cause, result) : result;
}

absl::Status PeerError(int code, std::string_view text) {
  const bool known = code > 0 && code <= static_cast<int>(absl::StatusCode::kUnauthenticated);
  return {known ? static_cast<absl::StatusCode>(code) : absl::StatusCode::kUnknown, Cat(text)};
}

}  // namespace internal
}  // namespace darpc
