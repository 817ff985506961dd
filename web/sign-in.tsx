import { type ReactNode, useEffect, useState } from "react";

/** What the page shows to someone who has no session. */
export function SignIn(): ReactNode {
  const [hasProvider, setHasProvider] = useState(false);
  useEffect(() => {
    void fetch("/sso")
      .then((response) => response.json())
      // The link from the command works whatever the answer would have been.
      .catch(() => ({}))
      .then(({ enabled }) => setHasProvider(enabled === true));
  }, []);
  return (
    <div className="empty">
      <p>
        You are not signed in. Run <code>keelson dashboard</code> for a link{hasProvider ? ", or:" : "."}
      </p>
      {hasProvider && (
        <button type="button" className="primary" onClick={() => location.assign("/dashboard/sso")}>
          Sign in with single sign-on
        </button>
      )}
    </div>
  );
}
