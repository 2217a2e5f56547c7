// Compiles the code generated from protos/, and calls it.

#include <cerrno>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>

#include "features.darpc.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "names.darpc.h"
#include "shapes/box.darpc.h"
#include "tests/support/directories.h"
#include "units/length.darpc.h"

namespace {

namespace feat = ::features::darpc::absl::std;

using ::darpc::Context;
using ::darpc::internal::Repeatable;
using ::google::protobuf::BoolValue;
using ::google::protobuf::StringValue;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;

// A service, a server for it and a stub that calls it.
template <typename Rpc, typename Implementation = typename Rpc::Service>
class Served {
 public:
  const typename Rpc::Stub* operator->() const { return &stub_; }

 private:
  Implementation service_;
  darpc::Server server_ = darpc::Server::Start("shm://127.0.0.1:0", {&service_}).value();
  typename Rpc::Stub stub_{darpc::Channel::Connect(server_.address()).value()};
};

std::string GeneratedHeader(const std::string& name) {
  std::ostringstream text;
  const auto directory =
      darpc::test::BuildDirectory() / "api/codegen/darpc_codegen_protos.generated";
  text << std::ifstream(directory / name).rdbuf();
  return text.str();
}

std::map<std::string, Repeatable> MethodsOf(const darpc::Service& service) {
  std::map<std::string, Repeatable> methods;
  for (const auto& handler : darpc::internal::PrivateAccess::DefinitionOf(service).handlers) {
    const std::string_view name = handler.method->name;
    methods.emplace(name.substr(name.find('/') + 1), handler.method->repeatable);
  }
  return methods;
}

class Importer final : public feat::ImporterRpc::Service {
  absl::Status Describe(Context&, const units::Length& length, StringValue& reply) override {
    reply.set_value(std::to_string(length.metres()) + " m");
    return absl::OkStatus();
  }
  absl::Status Check(Context&, const feat::Maybe& maybe, BoolValue& reply) override {
    reply.set_value(maybe.has_value());
    return absl::OkStatus();
  }
};

TEST(Codegen, ImportedAndWellKnownTypesTravel) {
  const Served<feat::ImporterRpc, Importer> stub;
  units::Length length;
  length.set_metres(7);
  EXPECT_EQ(stub->Describe(length).Get().value().value(), "7 m");
}

TEST(Codegen, Proto3OptionalKeepsItsPresence) {
  const Served<feat::ImporterRpc, Importer> stub;
  feat::Maybe maybe;
  EXPECT_FALSE(stub->Check(maybe).Get().value().value());
  maybe.set_value(0);
  EXPECT_TRUE(stub->Check(maybe).Get().value().value());
}

TEST(Codegen, StubFillsTheCallersReply) {
  const Served<feat::ImporterRpc, Importer> stub;
  StringValue reply;
  darpc::Future<void> call = stub->Describe({}, &reply, {.timeout = absl::Minutes(1)});
  EXPECT_EQ(call.Get(), absl::OkStatus());
  EXPECT_EQ(reply.value(), "0 m");
}

TEST(Codegen, EmptyBracesAreOptionsAndNotANullReply) {
  const Served<feat::ImporterRpc, Importer> stub;
  darpc::Future<StringValue> call = stub->Describe({}, {});
  EXPECT_EQ(call.Get().value().value(), "0 m");
}

TEST(Codegen, MethodThatIsNotOverriddenAnswersUnimplementedWithItsName) {
  const Served<feat::ImporterRpc, Importer> stub;
  const absl::Status status = stub->Slash({}).Get().status();
  EXPECT_EQ(status.code(), absl::StatusCode::kUnimplemented);
  EXPECT_THAT(status.ToString(), HasSubstr("features.darpc.absl.std.Importer/Slash"));
}

TEST(Codegen, Proto2WorksInAKeywordPackageBesideGenericServices) {
  using ::shapes::public_::new_::Box;
  class Boxes final : public shapes::public_::new_::BoxesRpc_::Service {
    absl::Status Measure(Context&, const Box& box, Box::Side& side) override {
      side.mutable_length()->set_metres(static_cast<int>(box.label().size()));
      return absl::OkStatus();
    }
  };
  const Served<shapes::public_::new_::BoxesRpc_, Boxes> stub;
  EXPECT_EQ(stub->Measure({}).Get().value().length().metres(), 10);
}

TEST(Codegen, IdempotencyLevelMakesAMethodRepeatable) {
  EXPECT_THAT(MethodsOf(feat::OptionsRpc::Service()),
              ElementsAre(Pair("Idempotent", Repeatable::kYes), Pair("Old", Repeatable::kNo),
                          Pair("Plain", Repeatable::kNo), Pair("Pure", Repeatable::kYes)));
}

TEST(Codegen, DeprecatedMethodIsMarkedInTheStub) {
  EXPECT_THAT(GeneratedHeader("features.darpc.h"),
              HasSubstr("[[deprecated]] ::darpc::Future<void> Old("));
}

TEST(Codegen, StreamingMethodsSayWhichSidesStream) {
  using darpc::internal::Streaming;
  const feat::StreamsRpc::Service service;
  std::vector<Streaming> sides;
  for (const darpc::internal::Handler& handler :
       darpc::internal::PrivateAccess::DefinitionOf(service).handlers)
    sides.push_back(handler.method->streaming);
  EXPECT_THAT(sides, ElementsAre(Streaming::kClient, Streaming::kNone, Streaming::kServer));
}

TEST(Codegen, EmptyServiceCanBeServed) {
  feat::NothingRpc::Service nothing;
  EXPECT_EQ(darpc::internal::PrivateAccess::DefinitionOf(nothing).name,
            "features.darpc.absl.std.Nothing");
  EXPECT_EQ(darpc::Server::Start("shm://127.0.0.1:0", {&nothing}).status(), absl::OkStatus());
}

TEST(Codegen, CommentsReachTheHeader) {
  const std::string header = GeneratedHeader("features.darpc.h");
  EXPECT_THAT(header, HasSubstr("// Knows the types of other files.\nstruct ImporterRpc {"));
  EXPECT_THAT(header, HasSubstr("    // Goes before the method.\n"
                                "    // Goes after the method.\n"
                                "    virtual ::absl::Status Describe("));
  EXPECT_THAT(header, HasSubstr("    // A block comment\n    // of two lines.\n"));
}

TEST(Codegen, CommentsCannotSwallowCode) {
  const std::string header = GeneratedHeader("features.darpc.h");
  EXPECT_THAT(header, HasSubstr("// Holds */ and /* and $comment$, and ends in a backslash \\ //"));
  EXPECT_THAT(header, Not(HasSubstr("\\\n")));
  EXPECT_THAT(header, Not(HasSubstr("?\?/\n")));
}

TEST(Codegen, HolderMakesWayForAMessageOfItsName) {
  EXPECT_EQ(darpc::internal::PrivateAccess::DefinitionOf(GreeterRpc_::Service()).name, "Greeter");
  EXPECT_EQ(darpc::internal::PrivateAccess::DefinitionOf(GreeterRpc_InnerRpc_::Service()).name,
            "GreeterRpc_Inner");
}

TEST(Codegen, MacroNamedLikeAMethodSurvivesTheHeader) {
  EXPECT_EQ(std::errc{EINVAL}, std::errc::invalid_argument);
}

#pragma push_macro("EINVAL")
#undef EINVAL

// Each method in C++, and its name in the .proto.
#define FOR_EACH_AWKWARD_METHOD(X) \
  X(delete_, "delete")             \
  X(delete__, "delete_")           \
  X(co_await_, "co_await")         \
  X(errno_, "errno")               \
  X(NULL_, "NULL")                 \
  X(EINVAL, "EINVAL")              \
  X(__LINE___, "__LINE__")         \
  X(Service, "Service")            \
  X(Service_, "Service_")          \
  X(Stub, "Stub")                  \
  X(kStub, "kStub")                \
  X(AwkwardRpc, "AwkwardRpc")      \
  X(HandlerTable, "HandlerTable")  \
  X(NameOf, "NameOf")              \
  X(channel, "channel")            \
  X(channel_, "channel_")          \
  X(request, "request")            \
  X(reply, "reply")                \
  X(options, "options")            \
  X(table, "table")                \
  X(darpc, "darpc")                \
  X(std, "std")

// Each handler answers with its own name and the one that the call came by.
class Awkward final : public AwkwardRpc::Service {
#define DEFINE_HANDLER(function, name)                                           \
  absl::Status function(Context& context, const class_&, class_& out) override { \
    out.set_text(name " as " + ::std::string(context.method()));                 \
    return absl::OkStatus();                                                     \
  }
  FOR_EACH_AWKWARD_METHOD(DEFINE_HANDLER)
};

TEST(Codegen, EachAwkwardNameReachesItsOwnHandler) {
  const Served<AwkwardRpc, Awkward> stub;
#define EXPECT_REACHED(function, name) \
  EXPECT_EQ(stub->function({}).Get().value().text(), name " as Awkward/" name);
  FOR_EACH_AWKWARD_METHOD(EXPECT_REACHED)
}

#pragma pop_macro("EINVAL")

}  // namespace
