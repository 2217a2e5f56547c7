#pragma once

#include <cstdint>
#include <cstring>
#include <string>

#include "bench/report.h"
#include "echo.darpc.h"

namespace darpc::bench {

// An echo in flight.
struct Lane {
  uint64_t number = 0;
  Future<void> outcome = {};
};

// The messages of one thread's echoes. One pair serves any number in flight, since a stub is done
// with its request when it returns, and writes the reply only as the outcome is taken.
class Echoer {
 public:
  explicit Echoer(int size) { data_.assign(size, 'x'); }

  void Send(const EchoRpc::Stub& stub, uint64_t number, Lane& lane) {
    Number(lane.number = number);
    lane.outcome = stub.Echo(request_, &reply_);
  }

  // Waits for the reply, and counts it as a call if it equals the request.
  void Collect(Lane& lane, Report& report) { Judge(lane.outcome.Get(), lane.number, report); }

 private:
  // Not inlined, so that a count of instructions can tell these two from the library's code.
  [[gnu::noinline]] void Number(uint64_t number) {
    if (data_.size() >= sizeof number) {
      std::memcpy(data_.data(), &number, sizeof number);
    } else {
      std::memcpy(data_.data(), &number, data_.size());
    }
  }

  [[gnu::noinline]] void Judge(const absl::Status& status, uint64_t number, Report& report) {
    Number(number);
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
