Nová kolegyně hledá ztracené klíče v parku.
Sem napište své jméno a adresu.
Chlapec v modré čepici hledá ztracené klíče na zahradě.
Turista s červeným batohem hledá ztracené klíče na zahradě.
Jízdenka stojí 120 korun.
Pošťák pije horký čaj před školou.
Na starém komíně hnízdí čápi.
Můj bratr krmí holuby na dřevěné lavičce, i když prší.
Malá holčička poslouchá rádio.
Nová kolegyně poslouchá rádio na nádraží.
Nová kolegyně kreslí černého koně před školou, i když prší.
Unavený student hledá ztracené klíče na nádraží.
Mladá žena fotí západ slunce, protože autobus má zpoždění.
Za mostem zahněte doleva.
Učitelka hledá ztracené klíče na zahradě.
Starý muž zpívá veselou píseň před školou.

V tiskárně došel papír.
Unavený student jí zelené jablko pod vysokým stromem.
Nová kolegyně hledá ztracené klíče na zahradě.
Mladá žena jí zelené jablko na dřevěné lavičce, zatímco ostatní obědvají.
V údolí je mlha.
Unavený student čeká na kamaráda u řeky.
Babička zpívá veselou píseň na nádraží.
Můj bratr pije horký čaj v parku.
Starý muž čte tlustou knihu.
Učitelka studuje mapu, i když prší.
Nová kolegyně jí zelené jablko před školou.
Nová kolegyně pije horký čaj u řeky, protože autobus má zpoždění.
Krásně hraje na housle.
Turista s červeným batohem poslouchá rádio.
Ujel nám poslední autobus.
Pošťák poslouchá rádio na zahradě.
Babička zpívá veselou píseň u řeky, i když prší.
Malá holčička čte tlustou knihu v parku, protože autobus má zpoždění.
Kolo má prázdnou pneumatiku.
Pošťák krmí holuby, protože autobus má zpoždění.
Pošťák poslouchá rádio v parku, protože autobus má zpoždění.
Unavený student čte tlustou knihu na nádraží.
Chlapec v modré čepici fotí západ slunce před školou, zatímco ostatní obědvají.
Malá holčička poslouchá rádio pod vysokým stromem.
Malá holčička píše dlouhý dopis, protože autobus má zpoždění.
Unavený student jí zelené jablko u řeky, protože autobus má zpoždění.
Malá holčička čeká na kamaráda na nádraží, zatímco ostatní obědvají.
Náš soused krmí holuby.
Unavený student zpívá veselou píseň před školou.
Babička fotí západ slunce na dřevěné lavičce.
Náš soused krmí holuby na dřevěné lavičce.
Chlapec v modré čepici kreslí černého koně na dřevěné lavičce.
Náš soused čte tlustou knihu na zahradě, protože autobus má zpoždění.
Nová kolegyně zpívá veselou píseň, zatímco ostatní obědvají.
Unavený student čte tlustou knihu před školou, protože autobus má zpoždění.
Náš soused krmí holuby u řeky, zatímco ostatní obědvají.
Učitelka studuje mapu na nádraží, i když prší.
Unavený student krmí holuby v parku.
Balík dorazil poškozený.
Chlapec v modré čepici čte tlustou knihu v parku.
<b>Doprava zdarma</b> u všech objednávek.
Můj bratr fotí západ slunce na nádraží.
Těším se na prázdniny.
Učitelka hledá ztracené klíče u řeky.
Učitelka pije horký čaj, protože autobus má zpoždění.
Sejdeme se před divadlem.
Turista s červeným batohem pije horký čaj na dřevěné lavičce.
Pošťák pije horký čaj u řeky.
Učitelka čeká na kamaráda před školou.
Unavený student studuje mapu.
Mockrát děkuji za pomoc!
Turista s červeným batohem hledá ztracené klíče na dřevěné lavičce.
Dobré ráno, jak se máte?
Pošťák krmí holuby pod vysokým stromem.
Náš soused pije horký čaj u řeky.
Unavený student krmí holuby na dřevěné lavičce, i když prší.
Muzeum je v pondělí zavřené.
Učitelka kreslí černého koně na zahradě, i když prší.
Nová kolegyně poslouchá rádio pod vysokým stromem.
Pošťák krmí holuby.
Zápas skončil remízou.
Mladá žena píše dlouhý dopis, i když prší.
Učitelka kreslí černého koně na nádraží.
Babička studuje mapu na zahradě, zatímco ostatní obědvají.
Nová kolegyně krmí holuby u řeky, i když prší.
Kde je nejbližší lékárna?
Z věže je vidět celé město.
Starý muž pije horký čaj na dřevěné lavičce.
Učitelka čeká na kamaráda u řeky, i když prší.
Unavený student kreslí černého koně na zahradě, zatímco ostatní obědvají.
Unavený student hledá ztracené klíče na zahradě.
Mladá žena krmí holuby, i když prší.
Malá holčička kreslí černého koně.
Starý muž jí zelené jablko před školou.
Učitelka jí zelené jablko na dřevěné lavičce, i když prší.
Turista s červeným batohem čte tlustou knihu na nádraží, i když prší.
Starý muž jí zelené jablko v parku.
Náš soused fotí západ slunce u řeky.
Pošťák fotí západ slunce před školou, i když prší.
Unavený student jí zelené jablko u řeky.
Učitelka jí zelené jablko na nádraží.
Nová kolegyně píše dlouhý dopis v parku.
Starý muž krmí holuby na zahradě, zatímco ostatní obědvají.
Polévka potřebuje ještě trochu soli.
Můj bratr pije horký čaj pod vysokým stromem.
Pošťák studuje mapu v parku, protože autobus má zpoždění.
Děda opravuje staré hodiny.
Malá holčička fotí západ slunce na dřevěné lavičce.
Unavený student píše dlouhý dopis na nádraží.
Můj bratr zpívá veselou píseň pod vysokým stromem.
Lékařka vás za chvíli přijme.
Jak daleko je to na nádraží?
Náměstí bylo plné lidí.
Malá holčička zpívá veselou píseň v parku, zatímco ostatní obědvají.
Můj bratr kreslí černého koně před školou.
Mladá žena píše dlouhý dopis na nádraží, protože autobus má zpoždění.
Babička studuje mapu na nádraží.
Můj bratr pije horký čaj na zahradě.
Zítra bude slunečno a teplo.
Malá holčička čeká na kamaráda v parku.
Unavený student pije horký čaj.
Malá holčička kreslí černého koně na dřevěné lavičce.
Výtah zase nefunguje.
Jízdenka stojí 120 korun.
Chlapec v modré čepici čte tlustou knihu na dřevěné lavičce, zatímco ostatní obědvají.
Unavený student jí zelené jablko.
Nechala jsem deštník v tramvaji.
Starý muž hledá ztracené klíče u řeky, i když prší.
Děti stavějí na dvoře sněhuláka.
Babička poslouchá rádio na nádraží.
Babička čte tlustou knihu pod vysokým stromem.
Na otázku nikdo neodpověděl.
Chlapec v modré čepici fotí západ slunce na nádraží, protože autobus má zpoždění.
Starý muž poslouchá rádio u řeky, protože autobus má zpoždění.
Starý muž kreslí černého koně v parku.
Nevím, kdy obchod otevírá.
Mladá žena fotí západ slunce u řeky.
Starý muž krmí holuby na zahradě.
Můj bratr pije horký čaj před školou.
Mladá žena kreslí černého koně v parku.
Turista s červeným batohem čeká na kamaráda před školou.
Chlapec v modré čepici jí zelené jablko v parku, i když prší.
Učitelka studuje mapu na dřevěné lavičce, protože autobus má zpoždění.
Mladá žena kreslí černého koně u řeky, zatímco ostatní obědvají.
Pošťák čte tlustou knihu u řeky, i když prší.
Starý muž zpívá veselou píseň u řeky, zatímco ostatní obědvají.
Starý muž píše dlouhý dopis před školou, zatímco ostatní obědvají.
Turista s červeným batohem kreslí černého koně u řeky.
Starý muž čte tlustou knihu, protože autobus má zpoždění.
Učitelka studuje mapu pod vysokým stromem.
Včely létají kolem lípy.
Náš soused krmí holuby na nádraží.
Můj bratr krmí holuby pod vysokým stromem, zatímco ostatní obědvají.
Mladá žena jí zelené jablko na dřevěné lavičce.
Unavený student fotí západ slunce na dřevěné lavičce.
Schůzka se přesunula na čtvrtek.
Mám vybitý telefon.
Nová kolegyně čeká na kamaráda na dřevěné lavičce, i když prší.
Turista s červeným batohem čte tlustou knihu na dřevěné lavičce, zatímco ostatní obědvají.
Babička zpívá veselou píseň na dřevěné lavičce, i když prší.
Chlapec v modré čepici studuje mapu na nádraží.
Malá holčička studuje mapu před školou.
Můj bratr zpívá veselou píseň.
Malá holčička píše dlouhý dopis v parku.
Můj bratr jí zelené jablko u řeky, i když prší.
Unavený student hledá ztracené klíče na zahradě, zatímco ostatní obědvají.
Učitelka studuje mapu na dřevěné lavičce, zatímco ostatní obědvají.
Turista s červeným batohem fotí západ slunce na dřevěné lavičce.
Učitelka fotí západ slunce na zahradě, protože autobus má zpoždění.
Starý muž poslouchá rádio pod vysokým stromem, protože autobus má zpoždění.
Pošťák fotí západ slunce na zahradě, protože autobus má zpoždění.
Náš soused krmí holuby u řeky.
Turista s červeným batohem čte tlustou knihu na dřevěné lavičce, i když prší.
Orchestr zkouší každý večer.
Turista s červeným batohem píše dlouhý dopis.
Náš soused zpívá veselou píseň na dřevěné lavičce, i když prší.
Pošťák pije horký čaj na dřevěné lavičce, i když prší.
Chlapec v modré čepici fotí západ slunce v parku, protože autobus má zpoždění.
Nová kolegyně hledá ztracené klíče na zahradě, zatímco ostatní obědvají.
Dal bych si kávu s mlékem, prosím.
Chlapec v modré čepici krmí holuby pod vysokým stromem, protože autobus má zpoždění.
Starý muž fotí západ slunce.
Náš soused studuje mapu pod vysokým stromem.
Učitelka poslouchá rádio.
Chlapec v modré čepici kreslí černého koně před školou.
Mladá žena zpívá veselou píseň na nádraží, zatímco ostatní obědvají.
Turista s červeným batohem píše dlouhý dopis, i když prší.
Učitelka píše dlouhý dopis na nádraží.
Malá holčička fotí západ slunce pod vysokým stromem, protože autobus má zpoždění.
Starý muž zpívá veselou píseň pod vysokým stromem.
Zavřete prosím okno, je zima.
Mohl byste mluvit pomaleji?
Náš soused zpívá veselou píseň v parku.
Můj bratr zpívá veselou píseň na dřevěné lavičce, protože autobus má zpoždění.
Učitelka hledá ztracené klíče pod vysokým stromem, zatímco ostatní obědvají.
Učitelka zpívá veselou píseň u řeky.
Učitelka píše dlouhý dopis pod vysokým stromem, i když prší.
Chlapec v modré čepici fotí západ slunce na zahradě.
Pošťák studuje mapu.
Učitelka fotí západ slunce před školou, zatímco ostatní obědvají.
Starý muž kreslí černého koně na zahradě, i když prší.
V kolik hodin začíná film?
Na podzim sbíráme v lese houby.
Starý muž studuje mapu na zahradě.
Řeka v lednu zamrzla.
Turista s červeným batohem poslouchá rádio před školou.
Otevřeno.
Babička poslouchá rádio na dřevěné lavičce, i když prší.
Snídaně se podává do deseti.
Pošťák čeká na kamaráda na nádraží, i když prší.
Chlapec v modré čepici pije horký čaj v parku, protože autobus má zpoždění.
Nová kolegyně krmí holuby před školou.
Můj bratr fotí západ slunce pod vysokým stromem.
Malá holčička kreslí černého koně, i když prší.
Chlapec v modré čepici čeká na kamaráda na dřevěné lavičce.
Můžu platit kartou?
Učitelka pije horký čaj v parku.
Malá holčička zpívá veselou píseň na zahradě.
Unavený student čeká na kamaráda u řeky, i když prší.
Starý muž kreslí černého koně před školou, protože autobus má zpoždění.
Pošťák pije horký čaj u řeky, zatímco ostatní obědvají.
Chlapec v modré čepici krmí holuby před školou.
Malá holčička kreslí černého koně pod vysokým stromem, zatímco ostatní obědvají.
Turista s červeným batohem čeká na kamaráda na zahradě.
Mladá žena čte tlustou knihu na dřevěné lavičce.
Chlapec v modré čepici krmí holuby, i když prší.
Můj bratr jí zelené jablko v parku.
Starý muž jí zelené jablko v parku, zatímco ostatní obědvají.
Knihovna půjčuje knihy na měsíc.
Zase jsem zapomněl heslo.
Turista s červeným batohem studuje mapu před školou.
Můj bratr kreslí černého koně pod vysokým stromem, protože autobus má zpoždění.
Můj bratr kreslí černého koně v parku.
Nová kolegyně čte tlustou knihu v parku.
Koupili jsme chléb, sýr a tři jablka.
Starý muž hledá ztracené klíče na zahradě.
Učitelka čeká na kamaráda pod vysokým stromem, protože autobus má zpoždění.
Chlapec v modré čepici fotí západ slunce.
Unavený student kreslí černého koně u řeky.
Chlapec v modré čepici studuje mapu na zahradě.
Babička studuje mapu.
Náš soused pije horký čaj před školou.
Turista s červeným batohem poslouchá rádio před školou, protože autobus má zpoždění.
Unavený student studuje mapu, protože autobus má zpoždění.
Pošťák kreslí černého koně před školou, zatímco ostatní obědvají.
Můj bratr čte tlustou knihu před školou.
Můj bratr fotí západ slunce u řeky.
Náš soused poslouchá rádio u řeky, protože autobus má zpoždění.
Mladá žena čte tlustou knihu, zatímco ostatní obědvají.
Učitelka poslouchá rádio na nádraží, i když prší.
Turista s červeným batohem poslouchá rádio u řeky.
Naše kočka spí na parapetu.
Mladá žena zpívá veselou píseň před školou.
Babička krmí holuby na nádraží, i když prší.
Unavený student píše dlouhý dopis.
Turista s červeným batohem píše dlouhý dopis na zahradě, zatímco ostatní obědvají.
Moje sestra studuje medicínu v Olomouci.
Koláč se musí péct čtyřicet minut.
Pošťák fotí západ slunce v parku.
Mladá žena zpívá veselou píseň u řeky, zatímco ostatní obědvají.
Za domem jsme zasadili hrušeň.
Babička fotí západ slunce v parku.
Chlapec v modré čepici pije horký čaj pod vysokým stromem, i když prší.
Učitelka čte tlustou knihu.
Mladá žena pije horký čaj u řeky.
Nová kolegyně kreslí černého koně v parku.
Pošťák čte tlustou knihu na dřevěné lavičce, i když prší.
Turista s červeným batohem čeká na kamaráda.
Náš soused píše dlouhý dopis na nádraží.
Chlapec v modré čepici krmí holuby na zahradě.
Mladá žena kreslí černého koně na zahradě.
Náš soused jí zelené jablko na dřevěné lavičce.
Nová kolegyně krmí holuby na dřevěné lavičce, i když prší.
Učitelka zpívá veselou píseň na dřevěné lavičce.
Babička píše dlouhý dopis před školou.
Malá holčička krmí holuby na nádraží.
Malá holčička jí zelené jablko na nádraží, protože autobus má zpoždění.
Mladá žena čte tlustou knihu na zahradě, zatímco ostatní obědvají.
Unavený student hledá ztracené klíče pod vysokým stromem.
Můj bratr krmí holuby na nádraží, protože autobus má zpoždění.
Starý muž jí zelené jablko před školou, protože autobus má zpoždění.
Náš soused pije horký čaj u řeky, protože autobus má zpoždění.
Učitelka kreslí černého koně před školou, protože autobus má zpoždění.
Můj bratr fotí západ slunce na zahradě.
Pošťák jí zelené jablko pod vysokým stromem.
Turista s červeným batohem zpívá veselou píseň.
Učitelka kreslí černého koně u řeky.
Turista s červeným batohem krmí holuby.
Nová kolegyně studuje mapu pod vysokým stromem, i když prší.
Babička jí zelené jablko u řeky.
Pošťák píše dlouhý dopis.
Nová kolegyně píše dlouhý dopis na zahradě, protože autobus má zpoždění.
Náš soused fotí západ slunce v parku.
Učí se česky už dva roky.
Nová kolegyně krmí holuby pod vysokým stromem.
Starý muž píše dlouhý dopis u řeky.
Malá holčička zpívá veselou píseň pod vysokým stromem, i když prší.
Pošťák studuje mapu pod vysokým stromem.
Chlapec v modré čepici jí zelené jablko na zahradě.
Chlapec v modré čepici čte tlustou knihu na dřevěné lavičce.
Babička jí zelené jablko na nádraží.
Unavený student čte tlustou knihu na zahradě.
Turista s červeným batohem kreslí černého koně na nádraží, zatímco ostatní obědvají.
Turista s červeným batohem kreslí černého koně v parku, zatímco ostatní obědvají.
Učitelka poslouchá rádio u řeky.
Unavený student krmí holuby na zahradě, i když prší.
Tyhle boty jsou mi moc malé.
