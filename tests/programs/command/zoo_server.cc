// The server that the tests of the darpc command talk to.
//
//   darpc_test_zoo ADDRESS (open | closed | tenants | key SECRET)
//
// "closed" switches reflection and statistics off, and "tenants" refuses a call that lacks the
// metadata "tenant". It runs until it is killed.

#include <atomic>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/cord.h"
#include "zoo.darpc.h"

namespace zoo {
namespace {

using ::darpc::Context;
using ::darpc::Reader;
using ::darpc::Writer;
using ::google::protobuf::StringValue;

absl::Status Ordered(const Order& order) {
  return {static_cast<absl::StatusCode>(order.code()), order.message()};
}

class Keeper final : public KeeperRpc::Service {
 public:
  absl::Status Echo(Context& /*context*/, const Animal& request, Animal& reply) override {
    reply = request;
    return absl::OkStatus();
  }

  absl::Status Shout(Context& /*context*/, const StringValue& request,
                     StringValue& reply) override {
    reply.set_value(request.value() + "!");
    return absl::OkStatus();
  }

  absl::Status Obey(Context& context, const Order& order, Note& reply) override {
    const absl::Status slept = co_await context.core().Sleep(absl::Milliseconds(order.delay_ms()));
    reply.set_text(std::string(context.metadata().Find("tenant").value_or("")));
    co_return slept.ok() ? Ordered(order) : slept;
  }

  absl::Status Smuggle(Context& /*context*/, const Note& request, Animal& reply) override {
    reply.set_name("mule");
    reply.mutable_extra()->set_type_url("example.com/secret.Parcel");
    reply.mutable_extra()->set_value(request.SerializeAsString());
    return absl::OkStatus();
  }

  absl::Status Sicken(Context& /*context*/, const Note& request, Note& /*reply*/) override {
    server.load()->SetHealth(
        request.text().empty() ? absl::OkStatus() : absl::UnavailableError(request.text()),
        "zoo.Keeper");
    return absl::OkStatus();
  }

  absl::Status Transfer(Context& context, const Note& request, Note& /*reply*/) override {
    context.reply_metadata().Add("keeper", "Zoë\n");
    if (context.attachments().size() != 2) {
      absl::Status status = absl::NotFoundError("it takes two attachments");
      const std::string bytes = request.SerializeAsString();
      status.SetPayload("type.googleapis.com/zoo.Note", absl::Cord(absl::string_view(bytes)));
      status.SetPayload("example.com/raw", absl::Cord("a\x1b"));
      co_return status;
    }
    const darpc::Buffer bytes = darpc::Buffer::Allocate(context.attachments()[0].size()).value();
    if (absl::Status read = co_await context.attachments()[0].Read(0, bytes); !read.ok())
      co_return read;
    co_return co_await context.attachments()[1].Write(0, bytes);
  }

  absl::Status Count(Context& /*context*/, const Order& order, Writer<Note>& replies) override {
    Note note;
    while (note.number() < order.count()) {
      note.set_number(note.number() + 1);
      if (absl::Status sent = co_await replies.Write(note); !sent.ok()) co_return sent;
    }
    co_return Ordered(order);
  }

  absl::Status Sum(Context& /*context*/, Reader<Note>& requests, Note& reply) override {
    for (;;) {
      const absl::StatusOr<std::optional<Note>> note = co_await requests.Read();
      if (!note.ok() || !note->has_value()) co_return note.status();
      if ((*note)->number() < 0) co_return absl::OutOfRangeError("a negative number");
      reply.set_number(reply.number() + (*note)->number());
    }
  }

  absl::Status Chat(Context& /*context*/, Reader<Note>& requests, Writer<Note>& replies) override {
    for (;;) {
      const absl::StatusOr<std::optional<Note>> note = co_await requests.Read();
      if (!note.ok() || !note->has_value() || (*note)->text() == "bye") co_return note.status();
      if ((*note)->number() < 0) co_return absl::OutOfRangeError("a negative number");
      if (absl::Status sent = co_await replies.Write(**note); !sent.ok()) co_return sent;
    }
  }

  std::atomic<darpc::Server*> server = nullptr;
};

}  // namespace
}  // namespace zoo

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  darpc::ServerOptions options;
  if (arguments.size() == 2 && arguments[1] == "closed") {
    options.reflection = false;
    options.statistics = false;
  } else if (arguments.size() == 2 && arguments[1] == "tenants") {
    options.interceptors.emplace_back([](darpc::ServerCall& call) {
      return call.context().metadata().Find("tenant") ? absl::OkStatus()
                                                      : absl::PermissionDeniedError("no tenant");
    });
  } else if (arguments.size() == 3 && arguments[1] == "key") {
    options.keys.push_back({.secret = arguments[2], .name = "warden"});
  } else if (arguments.size() != 2 || arguments[1] != "open") {
    std::fputs("usage: darpc_test_zoo ADDRESS (open | closed | tenants | key SECRET)\n", stderr);
    return 2;
  }

  zoo::Keeper keeper;
  absl::StatusOr<darpc::Server> server = darpc::Server::Start(arguments[0], {&keeper}, options);
  if (!server.ok()) {
    std::fprintf(stderr, "%s\n", server.status().ToString().c_str());
    return 1;
  }
  keeper.server = &*server;
  std::printf("listening on %s\n", server->address().c_str());
  std::fflush(stdout);
  server->Wait();
}
