// Memory that is taken back from a peer that is stopped, and that goes on later as if it were not.

#include "tests/support/bytes.h"
#include "tests/support/network_test.h"
#include "tests/transports/process/peer.h"

namespace darpc::test {
namespace {

// In each test the peer writes all over a buffer again and again, until that fails.
class StoppedPeer : public NetworkTest {
 protected:
  static constexpr size_t kSize = 1 << 20;

  StoppedPeer() {
    channel_options_.link.revoke_grace = server_options_.link.revoke_grace = absl::Milliseconds(50);
  }

  static void ExpectUntouchedAfterResuming(const PeerProcess& peer, const Buffer& buffer) {
    const std::string next_use(kSize, 'n');
    Fill(buffer, next_use);
    peer.Resume();
    EXPECT_NE(peer.ReadLine(), "");
    EXPECT_TRUE(buffer.text() == next_use);
  }
};
DARPC_INSTANTIATE(StoppedPeer, AlsoTrusted(Networks()));

TEST_P(StoppedPeer, ServerCannotWriteToAnAttachmentOnceItsCallHasEnded) {
  for (const Memory memory : {Memory::kPool, Memory::kPlain}) {
    const PeerProcess server("serve", GetParam().AddressOf(0));
    const Channel channel = Must(Channel::Connect(server.ReadLine(), channel_options_));
    const Buffer buffer = Blank(kSize, memory);
    const auto returned = std::make_shared<Signal>();
    Future<Note> call;
    {
      const Attachment attachment = {Lent(buffer, returned), Access::kWrite};
      call = ProbeRpc::Stub(channel).Script({}, {.attachments = {&attachment, 1}});
    }
    ASSERT_EQ(server.ReadLine(), "writing");
    server.Pause();
    call.Cancel();
    EXPECT_TRUE(Is(call.Get(), Code::kCancelled));
    ExpectUntouchedAfterResuming(server, buffer);
    EXPECT_TRUE(returned->Await());
    EXPECT_TRUE(Eventually([&] { return ProbeRpc::Stub(channel).Echo({}).Get().ok(); }));
  }
}

TEST_P(StoppedPeer, ClientCannotWriteToARegionOnceItIsRevoked) {
  Serve();
  for (const Memory memory : {Memory::kPool, Memory::kPlain}) {
    const Buffer buffer = Blank(kSize, memory);
    Record<std::shared_ptr<Grant>> grants;
    service_.SetScript([&](Context& context, const Note&, Note& reply) {
      const auto grant =
          std::make_shared<Grant>(Must(context.connection().GrantAccess(buffer, Access::kWrite)));
      reply.set_data(grant->handle());
      grants.Add(grant);
      return absl::OkStatus();
    });
    const PeerProcess client("overwrite", server_->address());
    ASSERT_EQ(client.ReadLine(), "writing");
    client.Pause();
    EXPECT_TRUE(IsOk(grants.items().at(0)->Revoke().Get()));
    ExpectUntouchedAfterResuming(client, buffer);
  }
}

}  // namespace
}  // namespace darpc::test
