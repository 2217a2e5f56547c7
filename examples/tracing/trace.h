// Two interceptors that carry a W3C traceparent (https://www.w3.org/TR/trace-context/) from call to
// call. Handlers know nothing of it; they only name their Context as the parent of nested calls.
#pragma once

#include <iostream>
#include <optional>
#include <random>
#include <string>
#include <string_view>

#include "darpc/darpc.h"

namespace tracing {

inline constexpr std::string_view kHexDigits = "0123456789abcdef";

inline std::string RandomId(size_t digits) {
  thread_local std::mt19937_64 random(std::random_device{}());
  std::string id(digits, '0');
  for (char& digit : id) digit = kHexDigits[random() % kHexDigits.size()];
  return id;
}

struct Span {
  // Parses version 00. The text comes from a peer, so every character is checked.
  static std::optional<Span> Parse(std::string_view text) {
    if (text.size() != 55 || !text.starts_with("00-")) return std::nullopt;
    const Span span = {std::string(text.substr(3, 32)), std::string(text.substr(36, 16)),
                       std::string(text.substr(53))};
    const auto is_zero = [](const std::string& id) { return id == std::string(id.size(), '0'); };
    const bool is_hex =
        (span.trace + span.id + span.flags).find_first_not_of(kHexDigits) == std::string::npos;
    const bool sound = is_hex && span.Header() == text && !is_zero(span.trace) && !is_zero(span.id);
    return sound ? std::optional(span) : std::nullopt;
  }

  std::string Header() const { return "00-" + trace + "-" + id + "-" + flags; }

  std::string trace = RandomId(32);
  std::string id = RandomId(16);
  std::string flags = "01";
};

// Gives each call a span in its caller's trace, or in a new one, and prints it at the end.
inline absl::Status StartSpan(darpc::ServerCall& call) {
  const std::optional<Span> parent =
      Span::Parse(call.context().metadata().Find("traceparent").value_or(""));
  Span& span = call.context().EmplaceState<Span>();
  if (parent.has_value()) span = {.trace = parent->trace, .flags = parent->flags};
  call.OnFinish([&span, parent](const absl::Status& status, const auto* /*reply*/) {
    std::cerr << "trace " + span.trace + " span " + span.id + " parent " +
                     (parent.has_value() ? parent->id : "none") + " " +
                     absl::StatusCodeToString(status.code()) + "\n";
  });
  return absl::OkStatus();
}

// Sends the span of the handler that makes the call.
inline absl::Status PassSpanOn(darpc::ClientCall& call) {
  const Span* span = call.parent() != nullptr ? call.parent()->state<Span>() : nullptr;
  if (span != nullptr) call.metadata().Add("traceparent", span->Header());
  return absl::OkStatus();
}

}  // namespace tracing
