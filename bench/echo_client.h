#pragma once

#include <cstdint>
#include <cstring>
#include <string>

#include "bench/report.h"
#include "echo.darpc.h"

namespace darpc::bench {

// An echo in flight.
struct PendingEcho {
  uint64_t number = 0;
  Future<void> outcome = {};
};

// Sends and checks one thread's echoes. One request and one reply serve all calls in flight,
// because a stub is done with its request when it returns, and writes the reply only when the
// outcome is taken.
class EchoClient {
 public:
  explicit EchoClient(int size) { data_.assign(size, 'x'); }

  void Send(const EchoRpc::Stub& stub, uint64_t number, PendingEcho& echo) {
    SetNumber(echo.number = number);
    echo.outcome = stub.Echo(request_, &reply_);
  }

  // Waits for the reply, and counts it as a call if it equals the request.
  void Collect(PendingEcho& echo, Report& report) {
    Verify(echo.outcome.Get(), echo.number, report);
  }

 private:
  // These two functions are not inlined, so that probes/callgrind.py can tell their instructions
  // from the library's code.
  [[gnu::noinline]] void SetNumber(uint64_t number) {
    if (data_.size() >= sizeof number) {
      std::memcpy(data_.data(), &number, sizeof number);
    } else {
      std::memcpy(data_.data(), &number, data_.size());
    }
  }

  [[gnu::noinline]] void Verify(const absl::Status& status, uint64_t number, Report& report) {
    SetNumber(number);
    if (status.ok() && reply_.data() == data_) {
      ++report.calls;
      return;
    }
    ++report.errors;
    report.first_error.Update(status);
    report.first_error.Update(absl::DataLossError("a reply differs from its request"));
  }

  Payload request_;
  std::string& data_ = *request_.mutable_data();
  Payload reply_;
};

}  // namespace darpc::bench
